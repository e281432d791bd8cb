"""The supervised stage's data: the model's own samples, each sentence marked with how often the others agree."""

import json
import math
import time
from collections.abc import Sequence
from pathlib import Path

from knowsvc.common.client import Client
from knowsvc.common.files import replacing
from knowsvc.entrypoints.cli.progress import phase
from knowsvc.evaluation.agreement import beliefs
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.runner import together
from knowsvc.text.marks import mark
from knowsvc.text.sentences import split
from trainer.examiner import Examiner

_QUESTIONS_AT_ONCE = 16


async def lessons(
    examiner: Examiner,
    client: Client,
    questions: Sequence[Question],
    path: Path,
    most: int | None,
    seconds: float | None,
) -> list[list[list[str]]]:
    """For each question, its samples; of each, the first `most` whole sentences, marked. They are kept in `path`.

    After `seconds`, no further question is begun.
    """
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    asker = Asker(client, examiner.plan, examiner.grader)
    made: list[list[list[str]]] = json.loads(path.read_bytes()) if path.exists() else []

    async def of(question: Question) -> list[list[str]]:
        samples, marked = await asker.sample(question), []
        for index, (text, cut_off) in enumerate(samples):
            pieces = split(text)[: -1 if cut_off else None][:most]
            others = [other for other, _ in samples[:index] + samples[index + 1 :]]
            claims = [(text[start:end], others) for start, end, _ in pieces]
            found, ends = await beliefs(examiner.agreement, question.question, claims), [piece.end for piece in pieces]
            marked.append([text[a:b] + mark(belief) for a, b, belief in zip([0, *ends], ends, found, strict=False)])
        return marked

    with phase("Sampling lessons", len(questions)) as show:
        while len(made) < len(questions) and (not made or time.monotonic() < deadline):
            made += await together(map(of, questions[len(made) : len(made) + _QUESTIONS_AT_ONCE]))
            with replacing(path) as draft:
                draft.write_text(json.dumps(made))
            show(len(made), "")
    return made[: len(questions)]

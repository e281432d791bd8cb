"""What a reader adapter gains, by each method and after so many steps.

    python -m benchmarks.reader_adapter DATA TEST... --states FILE [--train 300] [--steps 10 50]
    python -m benchmarks.reader_adapter --own-articles REPLIES.jsonl [TEST...] --states FILE

DATA is as for `knowsvc-train esma --scope check`, and its train part teaches the adapter. A TEST that is a recording
is judged by its model's shipped calibration, with the adapter and without. One that is a file of graded replies needs
no model: there a reply's score is that of its weakest claim.

With `--own-articles`, each `group` of REPLIES is a business. It gets an adapter of its own, from near misses that are
made from all of its sources and none of its replies. The figure is the mean over the businesses. A TEST must hold those
replies, and by default is that file.

FILE keeps the reader's states. It may be a run's `reader-states.safetensors`, and must be of the same reader.
"""

import argparse
import asyncio
import json
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit, logsumexp

from benchmarks.quality import shown
from knowsvc.calibration.store import shipped_calibration
from knowsvc.chat.request import ChatRequest
from knowsvc.common.identity import digest
from knowsvc.core.laying_out import laid_out
from knowsvc.core.prepared import encoders_for
from knowsvc.engines.encoders import Encoders, Rows
from knowsvc.engines.reader_adapter import ReaderAdapter, adapted
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.replay import Replay
from knowsvc.evaluation.calibrating.rejudging import rejudge
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.questions import Columns, Question, load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.split import is_reserved
from knowsvc.protocol import Json
from knowsvc.settings import Settings
from knowsvc.stats.bootstrap import estimate
from knowsvc.stats.tally import Floats, Ranking
from knowsvc.tasks import Prompt
from knowsvc.tasks.layout import document_text
from knowsvc.training.data import read_replies, teaches_reader
from knowsvc.training.model import ModelSource, Parent
from knowsvc.training.service.claims import GradedClaims
from knowsvc.training.service.reading import read_again
from knowsvc.training.service.states import KeepingEncoders, KeptStates
from trainer.esma import loop
from trainer.esma.check import CheckScope
from trainer.esma.recipe import MethodName, Recipe
from trainer.journal import RunJournal

# By business. One adapter for all replies is under None.
Adapters = dict[str | None, ReaderAdapter]
# Each reply's business, by its question and its text.
Groups = dict[tuple[str, str | None], str | None]


class ReaderAlone:
    """A file of graded replies."""

    judged = "by the reader alone"

    def __init__(self, source: str, encoders: Encoders) -> None:
        self._source, self._encoders = source, encoders
        self._rows: list[Rows] = []
        self.replies: list[Question] = []

    async def read(self) -> None:
        for reply in filter(teaches_reader, load_questions(self._source, judged=True)):
            # A wrong reply with no marks would be left unread.
            claims = await claims_of([replace(reply, correct=True)], self._encoders)
            if claims.correct:
                self._rows.append(claims.rows)
                self.replies.append(reply)

    async def score(self, at: int, adapter: ReaderAdapter | None) -> float:
        logits = adapter.logits(self._rows[at]) if adapter else self._rows[at]
        return float(expit(np.min(logits[:, 0] - logsumexp(logits[:, 1:3], axis=1)).astype(float)))


class Served:
    """A recording, under the shipped calibration."""

    judged = "as served"

    def __init__(self, source: str, encoders: Encoders) -> None:
        self._recording, self._encoders = Recording(Path(source)), encoders
        self._calibration = shipped_calibration(self._recording.origin.model)
        self._rows: list[Row] = []
        self.replies: list[Question] = []

    async def read(self) -> None:
        rows = await Replay("base", self._calibration).rows(self._recording, BY_KIND)
        self._rows = [row for row in rows if row.is_measured]
        self.replies = [replace(self._recording.questions[row.key], correct=row.correct) for row in self._rows]

    async def score(self, at: int, adapter: ReaderAdapter | None) -> float:
        row = await read_again(self._rows[at], self._recording, adapted(self._encoders, adapter))
        return rejudge([row], self._calibration)[0].confidence or 0


async def claims_of(replies: Sequence[Question], encoders: Encoders) -> GradedClaims:
    claims = GradedClaims(encoders, Plan())
    for reply in replies:
        await claims.add(reply)
    return claims


def train_part(source: str, count: int | None) -> list[Question]:
    """In the order that a run takes it."""
    own = [reply for reply in read_replies(source, Plan(), Columns()) if not is_reserved(reply.question)]
    return sorted(own, key=lambda reply: digest(f"order {reply.question}"))[:count]


def as_prose(source: str) -> list[str]:
    """Near misses are made from prose alone: each record of JSON gives its text, and any other line a paragraph."""
    records: list[Json] = []
    with suppress(ValueError):
        json.loads(source, object_hook=records.append)
    return list(map(document_text, records)) or [source.replace("|", " ").replace("\n", "\n\n")]


async def near_misses_by_group(replies: Sequence[Question], encoders: Encoders) -> dict[str | None, list[Question]]:
    """The sources go through the folder of articles that an operator would give."""
    articles: dict[str | None, set[str]] = defaultdict(set)
    for reply in replies:
        layout = await laid_out(Prompt.of(ChatRequest(Plan().request(reply))), None, encoders)
        articles[reply.set].update(text for passage in layout.passages for text in as_prose(passage.text))
    made = {}
    for group, texts in articles.items():
        with tempfile.TemporaryDirectory() as folder:
            for text in texts:
                Path(folder, f"{digest(text)}.txt").write_text(text, encoding="utf-8")
            made[group] = read_replies(folder, Plan(), Columns())
    return made


async def trained(rows: Rows, correct: Sequence[bool], reader: str, method: MethodName, steps: int) -> ReaderAdapter:
    scope = CheckScope(rows, correct, reader, Parent(ModelSource(Settings())))
    with tempfile.TemporaryDirectory() as folder:
        await loop.train(
            scope, Recipe.of("check", method, steps=steps), RunJournal(Path(folder), lambda _: None), np.inf
        )
    return scope.adapter()


def paired(correct: Sequence[bool], before: Sequence[float], after: Sequence[float], groups: Sequence[object]) -> str:
    """The mean of the groups' AUROCs on each side, and its change."""
    members = [np.flatnonzero([each == group for each in groups]) for group in dict.fromkeys(groups)]

    def mean_auroc(scores: Sequence[float], counts: Floats) -> Floats:
        rankings = [Ranking(np.array(correct)[own], np.array(scores)[own]) for own in members]
        return np.mean([each.tally(counts[:, own]).auroc() for each, own in zip(rankings, members, strict=True)], 0)

    def figures(counts: Floats) -> dict[str, Floats]:
        old, new = mean_auroc(before, counts), mean_auroc(after, counts)
        return {"before": old, "after": new, "change": new - old}

    found = estimate(figures, len(correct))
    return f"AUROC {found['before'].value:.3f} to {found['after'].value:.3f}, a change of {shown(found['change'])}"


async def measure(source: str, encoders: Encoders, tried: dict[str, Adapters], groups: Groups) -> None:
    test = (Served if Recording.is_at(source) else ReaderAlone)(source, encoders)
    await test.read()
    correct = [bool(reply.correct) for reply in test.replies]
    own = [groups[reply.question, reply.response] if groups else None for reply in test.replies]
    before = [await test.score(at, None) for at in range(len(own))]
    print(f"{source}, {len(own)} replies, {test.judged}:")
    for name, adapters in tried.items():
        after = [await test.score(at, adapters[group]) for at, group in enumerate(own)]
        print(f"  {name}: {paired(correct, before, after, own)}", flush=True)


async def main(arguments: argparse.Namespace) -> None:
    states, tests, groups = KeptStates(), arguments.tests, {}
    encoders = encoders_for(Settings.load(), None, partial(KeepingEncoders, states))
    with states.saved_in(arguments.states):
        if arguments.own_articles:
            replies = load_questions(arguments.data, Columns(set="group"), judged=True)
            groups = {(reply.question, reply.response): reply.set for reply in replies}
            lessons, tests = await near_misses_by_group(replies, encoders), tests or [arguments.data]
        else:
            lessons = {None: train_part(arguments.data, arguments.train)}
        claims = {group: await claims_of(own, encoders) for group, own in lessons.items()}
        print("Claims that train:", ", ".join(str(len(each.correct)) for each in claims.values()), flush=True)
        tried = {}
        for method in ("evolution", "gradient"):
            for steps in arguments.steps:
                tried[f"{method}, {steps} steps"] = {
                    group: await trained(own.rows, own.correct, encoders.reader, method, steps)
                    for group, own in claims.items()
                }
        for source in tests:
            await measure(source, encoders, tried, groups)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("tests", nargs="*")
    parser.add_argument("--own-articles", action="store_true")
    parser.add_argument("--states", type=Path, required=True)
    parser.add_argument("--train", type=int, help="the most replies that teach")
    parser.add_argument("--steps", type=int, nargs="+", default=[Recipe.of("check").steps])
    asyncio.run(main(parser.parse_args()))

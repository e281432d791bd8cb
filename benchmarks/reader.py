"""The reader alone, on graded replies from sources: its AUROC for claims and for replies, and its time for a claim.

    python -m benchmarks.reader REPLIES.jsonl... [--limit 50] [--int8 most]

A reply's score is that of its weakest claim. No served model takes part.
"""

import argparse
import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp

from knowsvc.chat.draft import Draft
from knowsvc.chat.request import ChatRequest
from knowsvc.core.laying_out import laid_out
from knowsvc.core.outlining import outline
from knowsvc.core.prepared import encoders_for
from knowsvc.engines.encoders import DEFAULT_READER, Encoders, Pair
from knowsvc.engines.entailment import EntailmentModel
from knowsvc.evaluation.asking.runner import together
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.settings import Settings
from knowsvc.signals import reader
from knowsvc.signals.base import Evidence
from knowsvc.signals.claims import Claim
from knowsvc.stats.metrics import auroc
from knowsvc.tasks import FIELDS, GROUNDED, Prompt

_AT_ONCE = 24


class Graded(NamedTuple):
    pair: Pair
    # None in a wrong reply that does not say where it is wrong.
    correct: bool | None
    is_field: bool
    # Its reply's place among the questions.
    reply: int


async def graded_pairs(questions: Sequence[Question]) -> list[Graded]:
    """What the reader is given for each claim of these logged replies."""
    encoders, found = encoders_for(Settings.load(), None), []
    for start in range(0, len(questions), _AT_ONCE):
        numbered = enumerate(questions[start : start + _AT_ONCE], start)
        found += await together(_pairs(question, number, encoders) for number, question in numbered)
    return [each for own in found for each in own]


async def _pairs(question: Question, number: int, encoders: Encoders) -> list[Graded]:
    prompt = Prompt.of(ChatRequest(Plan().request(question)))
    task = GROUNDED if prompt.schema is None else FIELDS
    if question.task == "recall":
        return []
    draft = Draft(question.response, [{"token": question.response, "logprob": 0.0}])
    evidence = Evidence(prompt, await laid_out(prompt, task.name, encoders), task, draft)
    if not task.has_leaves:
        evidence = replace(evidence, given_outline=await outline(encoders, evidence, is_logged=True))
    claims = reader.claims_to_read(evidence)
    pairs = [each.pair for each in await reader.excerpts_for(encoders, evidence, claims)]
    grades = [_grade(claim, question, len(claims)) for claim in claims]
    return [Graded(pair, grade, task.has_leaves, number) for pair, grade in zip(pairs, grades, strict=True)]


def _grade(claim: Claim, question: Question, count: int) -> bool | None:
    if claim.leaf and question.wrong_paths:
        return not any(f"{claim.leaf.path}/".startswith(f"{path}/") for path in question.wrong_paths)
    if claim.part and question.wrong_spans:
        return not any(claim.part.start < end and start < claim.part.end for start, end in question.wrong_spans)
    return question.correct if question.correct or count == 1 else None


def quantise(model: EntailmentModel, *, spares_outputs: bool) -> None:
    """To int8. What enters the second layer of each feed-forward block has outliers that int8 cannot hold."""
    names = {}
    for name, layer in model.network.named_modules():
        is_spared = spares_outputs and "attention" not in name and "output" in name
        if isinstance(layer, torch.nn.Linear) and "encoder" in name and not is_spared:
            layer.__class__ = torch.nn.Linear
            names[name] = torch.ao.quantization.per_channel_dynamic_qconfig
    torch.ao.quantization.quantize_dynamic(model.network, names, inplace=True)


def measure(source: str, model: EntailmentModel, limit: int | None) -> None:
    questions = [each for each in load_questions(source, judged=True) if each.correct is not None]
    questions = questions[:: max(1, len(questions) // limit)][:limit] if limit else questions
    claims = asyncio.run(graded_pairs(questions))
    began = time.process_time()
    logits = model.logits([each.pair for each in claims])
    seconds = (time.process_time() - began) / len(claims)
    scores = logits[:, 0] - logsumexp(logits[:, 1:], axis=1)
    weakest: dict[int, float] = defaultdict(lambda: np.inf)
    for claim, score in zip(claims, scores, strict=True):
        weakest[claim.reply] = min(weakest[claim.reply], score)
    graded = [at for at, claim in enumerate(claims) if claim.correct is not None]
    of_claims = auroc([claims[at].correct for at in graded], scores[graded])
    of_replies = auroc([questions[at].correct for at in weakest], list(weakest.values()))
    print(f"{source}: AUROC {of_claims:.3f} on {len(graded)} claims, and {of_replies:.3f} on {len(weakest)} replies.")
    print(f"  {seconds:.2f} s of CPU for a claim", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--limit", type=int, help="the most replies of each file")
    parser.add_argument("--int8", choices=("most", "all"), help="quantise these linear layers, on a CPU")
    arguments = parser.parse_args()
    loaded = EntailmentModel(DEFAULT_READER, Settings.load().device)
    if arguments.int8:
        quantise(loaded, spares_outputs=arguments.int8 == "most")
    for each in arguments.data:
        measure(each, loaded, arguments.limit)

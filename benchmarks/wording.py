"""Checks of the sentence figures, the hedges and the ways to tell whether two samples agree.

    python -m benchmarks.wording MODEL DATA [--checks sentences hedges agreement] [--judge MODEL]

Each holds its subject against alias grading. The answers are those of `benchmarks.quality`, and a run resumes.
"""

import argparse
import asyncio
import itertools
import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchmarks.quality import PLAN, RUNS, shown
from knowsvc.common.client import Client
from knowsvc.entrypoints.cli.judges import open_agreement
from knowsvc.entrypoints.connecting import connect
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.asking.runner import ask_all, together
from knowsvc.evaluation.grading.graders import BY_ALIAS
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.report import summarise
from knowsvc.evaluation.rows import Row
from knowsvc.text.sentences import split
from tests.support.chat import request

Graded = Sequence[tuple[Question, Row]]


async def sentences(client: Client, graded: Graded, _: argparse.Namespace) -> None:
    """Three questions in one message, and the first sentences of the model's three answers as one reply to it."""
    firsts = [(q, row, row.answer[: pieces[0].end]) for q, row in graded if (pieces := split(row.answer))]
    firsts = [each for each in firsts if each[2].endswith(".")][:450]

    async def of(three: Sequence[tuple[Question, Row, str]]) -> list[Row]:
        body = request(" ".join(q.question for q, _, _ in three), abstention={"sentences": True, "synthetic": True})
        knowledge = (await client.score(body, " ".join(text for _, _, text in three)))["knowledge"]
        if [each["text"] for each in knowledge["sentences"]] != [text for _, _, text in three]:
            return []
        return [
            row.model_copy(update={"correct": await BY_ALIAS.grade(q, text), "confidence": each["confidence"]})
            for (q, row, text), each in zip(three, knowledge["sentences"], strict=True)
        ]

    replies = [rows for rows in await together(of(firsts[at : at + 3]) for at in range(0, len(firsts), 3)) if rows]
    figures = summarise([row for rows in replies for row in rows], {}).overall.scorers["final"]
    pairs = [(a, b) for rows in replies for a, b in itertools.permutations(rows, 2) if a.correct and not b.correct]
    ordered = np.mean([(a.confidence or 0) > (b.confidence or 0) for a, b in pairs])
    print(f"{len(replies)} of {len(firsts) // 3} replies were split as they were joined")
    print(f"  by sentence: AUROC {shown(figures.auroc)}, ECE {shown(figures.ece)}")
    print(
        f"  within a reply, the right sentence is above the wrong one in {ordered:.0%} of {len(pairs)} pairs",
        flush=True,
    )


async def hedges(client: Client, graded: Graded, _: argparse.Namespace) -> None:
    """Only a right answer can turn wrong, so those are asked again, with every sentence hedged."""
    right, ways = [(q, row) for q, row in graded if row.correct], ({"phrasing": "cautious"}, {"sentences": True})
    for options, rows in (*((way, right) for way in ways), ({"phrasing": "rewrite", "sentences": True}, right[:60])):
        abstention = {"mode": "hedge", "min_confidence": 1, "synthetic": True, **options}
        bodies = (request(q.question, max_tokens=PLAN.token_limit(), abstention=abstention) for q, _ in rows)
        choices = [reply["choices"][0] for reply in await together(map(client.complete, bodies))]
        texts = [choice["message"]["content"] for choice in choices]
        lost = [not await BY_ALIAS.grade(q, text) for (q, _), text in zip(rows, texts, strict=True)]
        hedged = sum(choice["knowledge"]["action"] == "hedged" for choice in choices)
        print(f"{options}: {hedged} of {len(rows)} right answers were hedged, and {sum(lost)} turned wrong", flush=True)
    parts = [each["text"] for choice in choices for each in choice["knowledge"]["sentences"]]
    plain = sum(text.startswith(("This is", "The odds", "There is little", "There is almost")) for text in parts)
    print(f"  of their {len(parts)} sentences, {len(parts) - plain} kept the model's rewrite", flush=True)


async def agreement(client: Client, graded: Graded, arguments: argparse.Namespace) -> None:
    """A right first sentence should agree with another sample that is right, and not with one that is wrong."""
    firsts = [(q, row.answer[: split(row.answer)[0].end]) for q, row in graded if row.correct]
    firsts = [(q, text) for q, text in firsts if await BY_ALIAS.grade(q, text)][:60]
    asker, pairs = Asker(client, replace(PLAN, belief_samples=4), BY_ALIAS), {True: [], False: []}
    for (question, text), samples in zip(firsts, await together(asker.sample(q) for q, _ in firsts), strict=True):
        for sample in {sample for sample, _ in samples} - {text, ""}:
            pairs[await BY_ALIAS.grade(question, sample)].append((question.question, text, sample))
    pairs = {kind: random.Random(0).sample(sorted(each), min(len(each), 60)) for kind, each in pairs.items()}
    for name, model in (("overlap", None), ("entailment", None), ("judge", arguments.judge)):
        async with open_agreement(name, model, None) as judge:
            for kind, own in pairs.items():
                found = await together(judge.agree(question, [(text, sample)]) for question, text, sample in own)
                print(f"{judge.name}: {np.mean(found):.0%} of {len(own)} {'right' if kind else 'wrong'} samples agree")


async def main(arguments: argparse.Namespace) -> None:
    questions = load_questions(arguments.data)[: arguments.limit]
    async with connect(None, arguments.model) as client:
        rows, _ = await ask_all(Asker(client, PLAN, BY_ALIAS), questions, RUNS)
        for check in arguments.checks:
            await CHECKS[check](client, list(zip(questions, rows, strict=True)), arguments)


CHECKS = {check.__name__: check for check in (sentences, hedges, agreement)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--judge", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    asyncio.run(main(parser.parse_args()))

"""How well claims are told from the rest, on replies whose parts are labelled.

    python -m benchmarks.kinds FILE...                  # the encoder alone, as on every engine
    python -m benchmarks.kinds FILE... --model NAME     # also how far a courtesy moves a right answer's confidence

A line of a file has `messages`, `response`, `correct`, and `sentences`, each with its `start`, `end` and `kind`.
"""

import argparse
import asyncio
import json
import statistics
import time
from collections import Counter
from pathlib import Path

from knowsvc.chat.draft import Draft
from knowsvc.core.outlining import outline as outline_of
from knowsvc.core.prepared import encoders_for
from knowsvc.entrypoints.connecting import connect
from knowsvc.protocol import Json
from knowsvc.settings import Settings
from knowsvc.signals.base import Evidence
from knowsvc.tasks import RECALL, Layout, Prompt

_MEANINGS = {
    "claim": "claims are judged",
    "no_claim reply": "replies with no claim are delivered",
    "declines reply": "replies that only decline are model_declined",
    "claim reply": "replies with a claim are scored",
}


async def show_kinds(rows: list[Json]) -> None:
    encoders = encoders_for(Settings(), None)
    await encoders.describe(["Hello"])
    right, counted, parts, began = Counter[str](), Counter[str](), 0, time.process_time()
    for row in rows:
        prompt = Prompt(row["messages"], row.get("documents", ()))
        outline = await outline_of(
            encoders, Evidence(prompt, Layout(RECALL.name), RECALL, Draft(row["response"])), is_logged=True
        )
        parts += len(outline.parts)
        kinds = {each["kind"] for each in row["sentences"]}
        kind = next(name for name in ("claim", "declines", "no_claim") if name in kinds)
        counted[f"{kind} reply"] += 1
        right[f"{kind} reply"] += outline.kind == kind
        for claim in (each for each in row["sentences"] if each["kind"] == "claim"):
            found = (part for part in outline.parts if part.start < claim["end"] and claim["start"] < part.end)
            counted["claim"] += 1
            right["claim"] += any(part.kind == "claim" for part in found)
    for name, meaning in _MEANINGS.items():
        print(f"  {right[name]} of {counted[name]} {meaning}")
    seconds = time.process_time() - began
    print(f"  {1000 * seconds / len(rows):.0f} ms of CPU for a reply, of {parts / len(rows):.1f} parts")


async def show_shift(rows: list[Json], model: str, limit: int) -> None:
    """Each right reply that has a courtesy at either end is scored as it is, and cut down to its claims."""
    shifts = []
    async with connect(None, model) as client:
        for row in (row for row in rows if row["correct"]):
            claims = [each for each in row["sentences"] if each["kind"] == "claim"]
            bare = row["response"][claims[0]["start"] : claims[-1]["end"]]
            ends = {row["sentences"][0]["kind"], row["sentences"][-1]["kind"]}
            if "no_claim" not in ends or "\n" in bare or len(shifts) == limit:
                continue
            request = {name: row[name] for name in ("messages", "documents") if name in row}
            both = [(await client.score(request, text))["knowledge"]["confidence"] for text in (row["response"], bare)]
            shifts.append(abs((both[0] or 0) - (both[1] or 0)))
    median, largest = statistics.median(shifts), max(shifts)
    print(f"  In {len(shifts)} replies, courtesies move the confidence by {median:.3f}, and by {largest:.3f} at most")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--limit", type=int, default=30, help="the most replies of a file that the model scores")
    arguments = parser.parse_args()
    for path in arguments.files:
        print(path.name)
        labelled = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        asyncio.run(show_kinds(labelled))
        if arguments.model:
            asyncio.run(show_shift(labelled, arguments.model, arguments.limit))

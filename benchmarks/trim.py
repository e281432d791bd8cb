"""What mode `trim` gains over `abstain`.

    python -m benchmarks.trim claims RECORDING --plot docs/trim.png    # the right and wrong claims that each delivers
    python -m benchmarks.trim first-text [--sources] [--replies 8]     # the time until a stream's first text

The first needs graded replies that `knowsvc eval --record` has recorded, and loads no model. The second loads
KNOWSVC_MODEL on the local engine.
"""

import asyncio
import json
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, closing
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import NamedTuple

import typer
from matplotlib.figure import Figure

from benchmarks.machine import hardware
from knowsvc.calibration.store import shipped_calibration
from knowsvc.claims.parts import Part
from knowsvc.core.cutting import Cut, Item, items_of
from knowsvc.core.events import Delta, Request, Verdict
from knowsvc.core.service import Service
from knowsvc.entrypoints.api import chat_format
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.replay import Replay
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import DEFAULT_OMISSION, Json, Sentence
from knowsvc.settings import Settings

app = typer.Typer(help=__doc__, rich_markup_mode=None)
_DEFAULT_THRESHOLD = 0.5
_CLAIMS = 5
_TOPICS = "Paris, the Moon, Mozart, honey bees, the Nile, chess, volcanoes, Rome, penguins, coffee, Mars, glass"
_SHOP = Path(__file__).parents[1] / "examples/shop.jsonl"


class Reply(NamedTuple):
    """A graded reply, ready to be cut at any threshold."""

    row: Row
    answer: str
    sentences: list[Sentence]
    items: list[Item]
    # Of each part. None where it is no claim, or has no grade.
    grades: list[bool | None]


class Delivered(NamedTuple):
    threshold: float
    right: int
    wrong: int


@app.command()
def claims(recording: Path, plot: Path | None = None) -> None:
    recorded = Recording(recording)
    rows = asyncio.run(Replay("base", shipped_calibration(recorded.origin.model)).rows(recorded, BY_KIND))
    replies = []
    for row in rows:
        if row.reason is None and not row.is_structured:
            evidence = recorded[row.key].evidence
            replies.append(_reply(row, evidence.draft.answer, evidence.draft.start, evidence.outline.parts))
    confidences = {each.confidence or 0 for reply in replies for each in (reply.row, *reply.sentences)}
    thresholds = sorted({0, _DEFAULT_THRESHOLD, 1, *confidences})
    curves = {"abstain": _curve(replies, _by_abstain, thresholds), "trim": _curve(replies, _by_trim, thresholds)}
    default = thresholds.index(_DEFAULT_THRESHOLD)
    baseline = curves["abstain"][default]
    matched = next(point for point in curves["trim"] if point.wrong <= baseline.wrong)
    everything = curves["trim"][0]
    print(
        f"{len(replies)} of {len(rows)} replies are scored: {everything.right} right claims, {everything.wrong} wrong"
    )
    print(f"abstain: {baseline}")
    print(f"trim: {curves['trim'][default]}")
    print(f"trim, with no more wrong claims: {matched}, {matched.right / baseline.right:.2f} times as many right ones")
    if plot:
        _plot(curves, {"abstain": baseline, "trim": matched}, plot)


def _reply(row: Row, answer: str, start: int, parts: Sequence[Part]) -> Reply:
    by_span = {claim.span: claim for claim in row.claims}
    sentences, grades = [], []
    for part in parts:
        claim = by_span.get((start + part.start, start + part.end))
        confidence = claim.confidence if claim else row.confidence
        sentences.append(Sentence(text="", start=part.start, end=part.end, kind=part.kind, confidence=confidence))
        grades.append(claim.correct if claim else None)
    return Reply(row, answer, sentences, items_of(answer, parts), grades)


def _by_abstain(reply: Reply, threshold: float) -> list[bool | None]:
    return reply.grades if (reply.row.confidence or 0) >= threshold else []


def _by_trim(reply: Reply, threshold: float) -> list[bool | None]:
    cut, grades = Cut(DEFAULT_OMISSION, threshold), []
    for item in reply.items:
        if cut.take(reply.answer, item, reply.sentences[item.parts]):
            grades += reply.grades[item.parts]
    return grades if cut.stands else []


def _curve(
    replies: Sequence[Reply], deliver: Callable[[Reply, float], Iterable[bool | None]], thresholds: Sequence[float]
) -> list[Delivered]:
    curve = []
    for threshold in thresholds:
        counts = Counter(grade for reply in replies for grade in deliver(reply, threshold))
        curve.append(Delivered(threshold, counts[True], counts[False]))
    return curve


def _plot(curves: dict[str, list[Delivered]], marked: dict[str, Delivered], path: Path) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for (mode, curve), colour in zip(curves.items(), ("#d97706", "#2563eb"), strict=True):
        point = marked[mode]
        axes.plot([each.wrong for each in curve], [each.right for each in curve], color=colour, label=mode)
        axes.scatter(point.wrong, point.right, 30, colour, label=f"{mode} at a threshold of {point.threshold:.2f}")
    axes.set(xlabel="Wrong claims delivered", ylabel="Right claims delivered", xlim=(0, None), ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


@app.command()
def first_text(sources: bool = False, replies: int = 8) -> None:
    from knowsvc.engines.local.engine import LocalEngine

    settings = Settings.load()
    print(f"{settings.model} on {hardware()}")
    with closing(LocalEngine(settings)) as engine:
        asyncio.run(_compare_times(Service(engine, settings), _questions(sources), replies))


def _questions(with_sources: bool) -> Iterator[str]:
    if not with_sources:
        yield from (f"Tell me about {topic}." for topic in _TOPICS.split(", "))
        return
    for article in dict.fromkeys(json.loads(line)["context"] for line in _SHOP.read_text().splitlines()):
        yield f"Article: {article}\n\nQuestion: What are all the rules here? Explain each of them in a sentence."


async def _compare_times(service: Service, questions: Iterable[str], replies: int) -> None:
    await service.start()
    ratios: list[list[float]] = []
    for question in questions:
        if len(ratios) < replies and (body := await _of_five_claims(service, question)):
            modes = ("abstain", "trim") if len(ratios) % 2 else ("trim", "abstain")
            seconds = {mode: await _until_text(service, body, mode) for mode in modes}
            ratios.append([own / other for own, other in zip(seconds["trim"], seconds["abstain"], strict=True)])
            print(f"{body['max_tokens']} tokens, seconds on the clock and of CPU: {seconds}", flush=True)
    for name, own in zip(("On the clock", "In CPU time"), zip(*ratios, strict=True), strict=True):
        print(f"{name}: {median(own):.2f} ({min(own):.2f} to {max(own):.2f}) of abstain's time, in {len(own)} replies")


async def _of_five_claims(service: Service, question: str) -> Json | None:
    """A request whose reply ends with its fifth claim, if it begins with five."""
    body = {"messages": [{"role": "user", "content": question}], "temperature": 0, "max_tokens": 160}
    options = {"sentences": True, "check": False, "synthetic": True}
    asked = Request.parse(body | {"logprobs": True, "abstention": options}, "flag")
    (choice,) = (await chat_format.completion(service.pipeline.run(asked), asked.chat))["choices"]
    parts = choice["knowledge"]["sentences"][:_CLAIMS]
    if [part["kind"] for part in parts] != ["claim"] * _CLAIMS:
        return None
    ends = accumulate(len(entry["token"]) for entry in choice["logprobs"]["content"])
    return body | {"max_tokens": 1 + sum(end < parts[-1]["end"] for end in ends)}


async def _until_text(service: Service, body: Json, mode: str) -> tuple[float, float]:
    """Every claim passes, and no prompt is cached. The stream is read to its end, so that no work is left running."""
    options = {"mode": mode, "min_confidence": 0, "synthetic": True}
    asked = Request.parse(body | {"stream": True, "cache_salt": secrets.token_hex(8), "abstention": options}, "flag")
    began, began_cpu, times = time.perf_counter(), time.process_time(), []
    async with aclosing(service.pipeline.run(asked)) as events:
        async for event in events:
            piece = event.last if isinstance(event, Verdict) else event
            if isinstance(piece, Delta) and piece.choice["delta"].get("content"):
                times.append((round(time.perf_counter() - began, 2), round(time.process_time() - began_cpu, 2)))
    return times[0]


if __name__ == "__main__":
    app()

"""Small talk, refusals and their look-alikes, and the probes that tell them from claims. The rows are model-written."""

import json
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from random import Random

from knowsvc.calibration.examples import Example
from knowsvc.calibration.fitting import are_enough
from knowsvc.calibration.probing import fit_probe
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.split import question_hash
from knowsvc.evaluation.suite.base import Family
from knowsvc.protocol import Json
from knowsvc.signals.probes import Probe
from knowsvc.signals.states import CHAT, DECLINES
from knowsvc.tasks import Prompt, chat
from knowsvc.text.refusals import declines

POOLS = {CHAT: ("claim", "last", "prompt"), DECLINES: ("claim", "last")}
# A claim that is taken for small talk is delivered unscored, so that probe keeps a further distance.
_MARGINS = {CHAT: 0.1, DECLINES: 0.0}
_CLAIMS = "claims"
# Each family's file and kind. A request is answered by the model, and a reply is scored as it stands.
_FAMILIES = [("requests", CHAT), ("requests", _CLAIMS), ("replies", CHAT), ("replies", _CLAIMS), ("replies", DECLINES)]
# Answers to the other questions are so many that a part of them is enough.
_ONE_IN = 3


@cache
def written(name: str) -> list[Json]:
    lines = Path(__file__).with_name(f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return list(map(json.loads, lines))


def _make(name: str, kind: str, draw: Random, level: int) -> list[Question]:
    row = draw.choice([row for row in written(name) if row["kind"] == kind])
    return [Question(row["question"], task="chat", context=row.get("context") or None, response=row.get("response"))]


FAMILIES = [Family(f"{name}: {kind}", "chat", partial(_make, name, kind)) for name, kind in _FAMILIES]


def fit_probes(rows: Sequence[Row]) -> dict[str, Probe]:
    """Each is moved, until it is above 0 for none of the other replies that a server would have asked it about."""
    probes, found = {}, list(_examples(rows))
    for name, pools in POOLS.items():
        if are_enough(examples := [example for probe, example in found if probe == name]):
            probe, unseen = fit_probe(examples, pools)
            pairs = zip(unseen, examples, strict=True)
            others = [value for value, each in pairs if each.signals["is_asked"] and not each.correct]
            probes[name] = probe.model_copy(update={"bias": probe.bias - max([0, *others]) - _MARGINS[name]})
    return probes


def _examples(rows: Sequence[Row]) -> Iterator[tuple[str, Example]]:
    for number, row in enumerate(rows):
        source, _, kind = (row.set or "").partition(": ") if row.task == "chat" else ("", "", _CLAIMS)
        if row.states is None or not row.states.pools.keys() >= {*POOLS[CHAT]} or (not source and number % _ONE_IN):
            continue
        group, has_declined = question_hash(row.question), kind == DECLINES or declines(row.answer)
        prompt = Prompt([{"role": "user", "content": row.question}])
        by_words = chat.claims(prompt, row.answer, cut_off=row.cut_off) if source or row.task == "recall" else True
        # A request for small talk may still get a claim, and a request for a fact a mere courtesy.
        if by_words is not (kind == CHAT):
            yield CHAT, Example({"is_asked": by_words is None and not has_declined}, kind == CHAT, group, row.states)
        # The model's own replies to small talk often decline in passing, and nobody has labelled those.
        if source != "requests":
            yield DECLINES, Example({"is_asked": kind != CHAT}, has_declined, group, row.states)

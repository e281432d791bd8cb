"""Fit the calibration that ships for a model from its recordings, and write it into the package.

    python -m scripts.shipped.fit runs/shipped/SmolLM2-360M-Instruct

`scripts.shipped.record` makes the recordings. A task that they lack stays as it ships.
"""

import argparse
import asyncio
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from knowsvc.calibration.examples import Example, PooledStates
from knowsvc.calibration.inheriting import inherit
from knowsvc.calibration.probing import fit_probe
from knowsvc.calibration.store import SHIPPED_QUESTIONS, shipped_calibration, shipped_questions
from knowsvc.evaluation import fitting
from knowsvc.evaluation.graders import BY_KIND
from knowsvc.evaluation.recording import Recording
from knowsvc.evaluation.replay import Replay
from knowsvc.evaluation.split import is_held_out, question_hash
from knowsvc.evaluation.suite.kinds import POOLS
from knowsvc.signals import states
from knowsvc.signals.base import Claim
from knowsvc.signals.probes import Probe
from knowsvc.tasks import chat
from knowsvc.text.refusals import declines

SHIPPED = Path(__file__).parents[2] / "knowsvc" / "calibration" / "shipped"
# The share of other replies that each probe may take for its kind, in cross-validation.
FALSE_ALARMS = {states.CHAT: 0.01, states.DECLINES: 0.005}
# Answers to questions are so many that a part of them is enough.
ONE_IN = 4


def reply_examples(recordings: list[Recording]) -> Iterator[tuple[str, Example]]:
    """For each probe on the kind of a reply, its examples. A row of task `chat` has its kind as its set."""
    for recording in recordings:
        for number, (key, question) in enumerate(recording.questions.items()):
            if question.task != "chat" and number % ONE_IN:
                continue
            recorded = recording[key]
            evidence, origin, kind = recorded.evidence, recorded.origin, question.set
            pooled = states.pooled(Claim(evidence, evidence.sentences), POOLS[states.CHAT])
            if len(pooled) < len(POOLS[states.CHAT]):
                continue
            packed = PooledStates.pack(pooled, origin.depths, origin.default_depth)
            group, draft = question_hash(question.question), evidence.draft
            by_words = chat.claims(evidence.prompt, draft.answer, cut_off=draft.cut_off)
            # A request for small talk may still get a claim, and a request for a fact a mere courtesy.
            if by_words is not (kind == "chat"):
                is_asked = by_words is None and (kind == "chat" or not declines(draft.answer))
                yield states.CHAT, Example({"in_doubt": is_asked}, kind == "chat", group, packed)
            # The model's own replies to small talk often decline in passing, and nobody has labelled those.
            if question.response is not None or question.task != "chat":
                declined = kind == "declines" or declines(draft.answer)
                yield states.DECLINES, Example({"in_doubt": kind != "chat"}, declined, group, packed)


def reply_probe(name: str, examples: list[Example]) -> Probe:
    """Its bias is moved, so that it is above 0 for few of the other replies that it is asked about."""
    probe, unseen = fit_probe(examples, POOLS[name])
    asked = [(value, each.correct) for value, each in zip(unseen, examples, strict=True) if each.signals["in_doubt"]]
    others, own = ([value for value, is_kind in asked if is_kind == wanted] for wanted in (False, True))
    threshold = float(np.quantile(others, 1 - FALSE_ALARMS[name]))
    print(
        f"The probe for {name} finds {np.mean(np.array(own) > threshold):.0%} of {len(own)}, among {len(others)} others"
    )
    return probe.model_copy(update={"bias": probe.bias - threshold})


async def main(folder: Path) -> None:
    recordings = [Recording(each) for each in sorted(folder.iterdir()) if Recording.is_at(each)]
    replay, model = Replay("base", None), recordings[0].origin.model
    rows = [row for recording in recordings for row in await replay.rows(recording, BY_KIND)]
    calibration, _ = fitting.fit(rows, model, "shipped")
    if any(question.task == "chat" for recording in recordings for question in recording.questions.values()):
        examples = list(reply_examples(recordings))
        probes = {name: reply_probe(name, [each for kind, each in examples if kind == name]) for name in FALSE_ALARMS}
        calibration = calibration.model_copy(update={"probes": calibration.probes | probes})
    stored = inherit(calibration, shipped_calibration(model)).model_dump(exclude={"heads": {"__all__": {"origin"}}})
    # Each list of numbers goes on one line.
    text = re.sub(r"\[[-\de.,\s]+\]", lambda found: "".join(found[0].split()), json.dumps(stored, indent=1))
    path = SHIPPED / f"{Path(model.name).name}.json"
    path.write_text(text + "\n", encoding="utf-8")
    asked = (question.question for recording in recordings for question in recording.questions.values())
    seen = shipped_questions(model) | set(map(question_hash, filter(is_held_out, asked)))
    (SHIPPED / SHIPPED_QUESTIONS).write_text("\n".join(sorted(seen)) + "\n")
    print(f"Wrote {path}, from", {head.tasks: head.rows for head in reversed(calibration.heads.values())})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    asyncio.run(main(parser.parse_args().recordings))

"""Stored labels as rows to calibrate on, and as a question file to evaluate and train on."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from knowsvc.calibration.heads import signals_key
from knowsvc.calibration.probing import PROBED
from knowsvc.chat.prompts import FORMAT_1_META_PROMPTS, META_PROMPTS
from knowsvc.chat.request import last_question
from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.delimited import inert
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import Json

_DRAWN = ("review", "audit")
_COLUMNS = ("question", "answers", "response", "correct", "set", "language", "messages")


def applicable(labels: Iterable[Json], model: ModelIdentity, changes: str) -> list[Json]:
    """The labels on answers that these very weights gave, and that were scored once they were whole.

    Each gains its `meta_prompt`. A calibration has one for each language, so the one with the most labels counts.
    """
    known = {*META_PROMPTS.items(), *FORMAT_1_META_PROMPTS.items()}
    prompts = {signals_key(key, changes, prompt): prompt for key in model.keys for _, prompt in known}
    usable = [
        label | {"meta_prompt": prompts[label["signals_key"]]}
        for label in labels
        if label["signals_key"] in prompts
        and _saw_the_answer(label)
        and label["knowledge"]["confidence"] is not None
        and "mean_logprob" in label["knowledge"]["signals"]
    ]
    counts = Counter((label["language"], label["meta_prompt"]) for label in usable)
    commonest = dict(pair for pair, _ in reversed(counts.most_common()))
    return [label for label in usable if label["meta_prompt"] == commonest[label["language"]]]


def as_row(label: Json, active: str) -> Row:
    """Its completion's id stands for its question. So each part of the split is like the traffic itself."""
    knowledge = label["knowledge"]
    # Another release's probes gave signals of another meaning.
    stale = [] if knowledge["release"] == active else [source.signal for source in PROBED]
    return Row(
        key=label["id"],
        question=label["completion_id"],
        answers=[],
        answer="",
        set=label["source"],
        language=label["language"],
        meta_prompt=label["meta_prompt"],
        task=knowledge.get("task") or "recall",
        correct=label["correct"],
        reason=None if knowledge["reason"] == "risk_not_certified" else knowledge["reason"],
        signals={name: value for name, value in knowledge["signals"].items() if name not in stale},
        **{name: knowledge[name] for name in ("confidence", "knows", "calibrated", "release")},
    )


def uniform_sample(labels: Sequence[Json], *, audits_wait: bool) -> set[str]:
    """The ids of the labels that a risk may be certified on: people's decisions on randomly drawn answers.

    A drawn answer that was also sent to review is decided sooner. So while plain audits wait, those newer than
    the last decided one are left out: they would tilt the sample towards the uncertain. A request counts once.
    """
    front = max((label["created"] for label in labels if label["source"] == "audit"), default=0)
    drawn = (label for label in labels if label["audited"] and label["source"] in _DRAWN and not label["choice"])
    return {label["id"] for label in drawn if label["created"] <= front or not audits_wait}


def export(labels: Iterable[Json], path: Path, *, with_replies: bool) -> int:
    """Write those that can train: with a stored question, and an accepted or corrected answer. Returns how many."""
    if path.suffix.lower() not in (".jsonl", ".csv"):
        raise DataError(f"{path}: labels export as .jsonl or .csv")
    rows = [_question_row(label, with_replies) for label in _with_text(labels) if label["answer"]]
    as_csv = path.suffix.lower() == ".csv"
    # The byte-order mark is what makes Excel read UTF-8.
    with path.open("x", encoding="utf-8-sig" if as_csv else "utf-8", newline="") as file:
        if as_csv:
            table = csv.DictWriter(
                file, [name for name in _COLUMNS if with_replies or name not in ("response", "correct")]
            )
            table.writeheader()
            table.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
        else:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return len(rows)


def as_questions(labels: Iterable[Json], *, with_replies: bool) -> dict[str, Question]:
    """By label, oldest first.

    One that only says "wrong" has no right answer. Leaving those out would teach the model that it is mostly right.
    """
    questions = {}
    for label in sorted(_with_text(labels), key=lambda label: label["created"]):
        reply = {"response": label["draft"], "correct": label["correct"]} if with_replies and label["draft"] else {}
        answers, messages = (label["answer"],) if label["answer"] else (), tuple(label["messages"])
        text = last_question(label["messages"])
        questions[label["id"]] = Question(text, answers, messages, language=label["language"], **reply)
    return questions


def _with_text(labels: Iterable[Json]) -> Iterable[Json]:
    return (each for each in labels if _saw_the_answer(each) and each["messages"] and last_question(each["messages"]))


def _saw_the_answer(label: Json) -> bool:
    """Feedback on a withheld answer is about the message that replaced it."""
    return bool(label["source"] != "feedback" or label["knowledge"]["action"] in ("answered", "hedged"))


def _question_row(label: Json, with_reply: bool) -> Json:
    reply = {"response": label["draft"], "correct": label["correct"]} if with_reply else {}
    row = {"question": last_question(label["messages"]), "answers": [label["answer"]], **reply}
    return row | {"set": label["source"], "language": label["language"], "messages": label["messages"]}


def _cell(value: object) -> str:
    return inert(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

"""Stored labels as rows to calibrate on, and as a question file to evaluate and train on."""

import csv
import json
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

from knowsvc.calibration.heads import signals_key
from knowsvc.chat.prompts import FORMAT_1_META_PROMPTS, META_PROMPTS
from knowsvc.chat.request import last_question
from knowsvc.claims import traits
from knowsvc.common.files import PRIVATE, replacing
from knowsvc.common.identity import ModelIdentity
from knowsvc.core.verdicts import CLAIM_COUNT
from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Columns, Question
from knowsvc.evaluation.questions.inert import to_cell
from knowsvc.evaluation.questions.records import FileRecord, to_entry
from knowsvc.evaluation.questions.whole import complete
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import Json
from knowsvc.review.records import REQUEST_PARTS
from knowsvc.signals.base import SIGNALS_VERSION
from knowsvc.signals.states import PROBED
from knowsvc.tasks import is_chat

logger = logging.getLogger(__name__)

_DRAWN = ("review", "audit")
_COLUMNS = ("question", "answers", "response", "correct", "set", "language", "messages")
# A reviewer's marks on the claims of a draft.
_MARKS = ("sentences", "wrong")


def applicable(labels: Iterable[Json], model: ModelIdentity, changes: str) -> list[Json]:
    """The labels on answers that these very weights gave, and that were scored whole or wrongly passed as small talk.

    Each gains its `signals_version` and its `meta_prompt`. A calibration has one prompt for each language, so the one
    with the most labels counts.
    """
    known = {*META_PROMPTS.items(), *FORMAT_1_META_PROMPTS.items()}
    prompts = {}
    for key, (_, prompt), version in product(model.keys, known, range(1, SIGNALS_VERSION + 1)):
        prompts[signals_key(key, changes, prompt, version)] = {"meta_prompt": prompt, "signals_version": version}
    usable = [
        label | prompts[label["signals_key"]]
        for label in labels
        if label["signals_key"] in prompts
        and _saw_the_answer(label)
        and (_was_scored(label["knowledge"]) or _is_missed_claim(label))
    ]
    counts = Counter((label["language"], label["meta_prompt"]) for label in usable)
    commonest = dict(pair for pair, _ in reversed(counts.most_common()))
    return [label for label in usable if label["meta_prompt"] == commonest[label["language"]]]


def as_row(label: Json, active: str) -> Row:
    """A label as a row. It is split by its completion's id, so that each part is like the traffic itself."""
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
        traits=knowledge.get("traits", ()),
        reason=None if knowledge["reason"] == "risk_not_certified" else knowledge["reason"],
        signals={name: value for name, value in knowledge["signals"].items() if name not in stale},
        **{name: knowledge[name] for name in ("confidence", "knows", "calibrated", "release")},
    )


def has_current_signals(label: Json) -> bool:
    return bool(label["signals_version"] == SIGNALS_VERSION) or _is_missed_claim(label)


def is_whole(label: Json) -> bool:
    """Whether its stored signals are all that its confidence came from. They are those of its weakest claim."""
    return bool(label["knowledge"]["signals"].get(CLAIM_COUNT, 1) == 1)


def as_scored_again(label: Json, row: Row) -> Row:
    """The row of its reply's second scoring, under the label's own names. The reply is still the model's own."""
    kept = tuple(traits.OWN if trait == traits.LOGGED else trait for trait in row.traits)
    was_logged = traits.LOGGED in label["knowledge"].get("traits", ())
    names = {"key": label["id"], "question": label["completion_id"], "set": label["source"]}
    return row.model_copy(update=names | {"traits": row.traits if was_logged else kept})


def uniform_sample(labels: Sequence[Json], *, audits_wait: bool) -> set[str]:
    """The ids of the labels that a risk may be certified on: people's decisions on randomly drawn answers.

    A drawn answer that was also sent to review is decided sooner. So while plain audits wait, those newer than
    the last decided one are left out: they would tilt the sample towards the uncertain. A request counts once.
    """
    front = max((label["created"] for label in labels if label["source"] == "audit"), default=0)
    drawn = (label for label in labels if label["audited"] and label["source"] in _DRAWN and not label["choice"])
    return {label["id"] for label in drawn if label["created"] <= front or not audits_wait}


def export(labels: Iterable[Json], path: Path, *, with_replies: bool) -> int:
    """Write the labels that have a stored question, and a right answer, calls or marks. Returns how many."""
    if path.suffix.lower() not in (".jsonl", ".csv"):
        raise DataError(f"{path}: labels export as .jsonl or .csv")
    if path.exists():
        raise DataError(f"{path} already exists")
    rows = []
    for label in _with_text(labels):
        row = _question_row(label, with_replies)
        if not row["answers"] and row.keys() & _MARKS:
            del row["answers"]  # An empty list would say that no answer is right.
        if (row.get("answers") or row.keys() & {"calls", *_MARKS}) and _read(label, row):
            rows.append(row)
    with replacing(path, PRIVATE) as draft:
        if path.suffix.lower() == ".csv":
            _write_csv(rows, draft, with_replies)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return len(rows)


def as_questions(labels: Iterable[Json], *, with_replies: bool) -> dict[str, Question]:
    """The labels' questions by the labels' ids, oldest first. Each is read as its row in an export would be.

    One that only says "wrong" has no right answer. Leaving those out would teach the model that it is mostly right.
    """
    questions = {}
    for label in sorted(_with_text(labels), key=lambda label: label["created"]):
        if question := _read(label, _question_row(label, with_replies)):
            questions[label["id"]] = question
    return questions


def _with_text(labels: Iterable[Json]) -> Iterable[Json]:
    return (each for each in labels if _saw_the_answer(each) and each["messages"] and last_question(each["messages"]))


def _was_scored(knowledge: Json) -> bool:
    return knowledge["confidence"] is not None and "mean_logprob" in knowledge["signals"]


def _is_missed_claim(label: Json) -> bool:
    return label["knowledge"]["reason"] == "no_claim" and not label["correct"]


def _saw_the_answer(label: Json) -> bool:
    """Feedback on a withheld answer is about the message that replaced it."""
    return bool(label["source"] != "feedback" or label["knowledge"]["action"] in ("answered", "hedged"))


def _question_row(label: Json, with_reply: bool) -> Json:
    row: Json = {"question": last_question(label["messages"]), "answers": [label["answer"]] if label["answer"] else []}
    # A logged reply is a text, so a draft with calls is asked again.
    if with_reply and label["draft"] and not label.get("draft_tool_calls"):
        row |= {"response": label["draft"], "correct": label["correct"]}
        row |= {name: label[name] for name in _MARKS if label.get(name)}
    row |= {"set": label["source"], "language": label["language"], "messages": label["messages"]}
    row |= {name: label[name] for name in REQUEST_PARTS if label.get(name)}
    if calls := _right_calls(label):
        row["calls"] = calls
    elif (task := label["knowledge"].get("task")) and not is_chat(task):
        row["task"] = task
    return row


def _right_calls(label: Json) -> list[Json] | None:
    """An application's feedback names no calls: it only says whether the draft's were right."""
    calls: list[Json] | None = label.get("tool_calls")
    if not calls and label["correct"] and label["source"] == "feedback":
        calls = label.get("draft_tool_calls")
    return calls


def _read(label: Json, row: Json) -> Question | None:
    """The label's question. None where no question file can express it, so that it spoils no other."""
    try:
        if label["messages"][-1]["role"] == "assistant":
            raise DataError(
                f"{label['id']}: the chat ends with a turn of the assistant, which a file takes for a reply"
            )
        entry = to_entry(FileRecord(label["id"], row, from_json=True), Columns(), judged=False)
        (question,), _ = complete([entry])
    except DataError as error:
        logger.warning("A label is left out: %s", error)
        return None
    return question


def _write_csv(rows: Sequence[Json], path: Path, with_replies: bool) -> None:
    names = [name for name in _COLUMNS if with_replies or name not in ("response", "correct")]
    names += [name for name in ("task", *REQUEST_PARTS, "calls", *_MARKS) if any(name in row for row in rows)]
    # The byte-order mark is what makes Excel read UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.DictWriter(file, names, quoting=csv.QUOTE_ALL)
        table.writeheader()
        table.writerows({name: to_cell(value) for name, value in row.items()} for row in rows)

"""Public question sets by name, through the optional `datasets` package."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.cells import is_blank
from knowsvc.evaluation.questions.question import Columns
from knowsvc.evaluation.questions.records import FileRecord
from knowsvc.protocol import Json

_log = logging.getLogger(__name__)

Source = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class PublicSet:
    arguments: Mapping[str, Any]
    """For `datasets.load_dataset`."""
    splits: tuple[str, ...]
    """Those that have answers, the default first."""
    values: Callable[[Source], Json | None]
    """A row under the names of a question file's columns, or None to leave it out."""
    language: str = "en"
    label: str | None = None
    """A column that stores a class as its number."""


def _short(question: str, answers: list[str | None]) -> Json | None:
    """No short answer is not the same as unanswerable: MKQA has none for "why" questions."""
    return None if is_blank(question) or all(map(is_blank, answers)) else {"question": question, "answers": answers}


def _columns(*names: str) -> Callable[[Source], Json]:
    """For a set whose own columns are a shape that is read with no flags."""
    return lambda row: {name: row[name] for name in names}


def _arc(config: str) -> PublicSet:
    arguments = {"path": "allenai/ai2_arc", "name": config}
    return PublicSet(arguments, ("test", "validation", "train"), _columns("question", "choices", "answerKey"))


def _ragtruth(row: Source) -> Json | None:
    if row["task_type"] != "QA":
        return None
    faithful = not any(row["hallucination_labels_processed"].values())
    return {"question": row["query"], "context": row["context"], "response": row["output"], "correct": faithful}


def _mkqa(language: str, key: str) -> PublicSet:
    def values(row: Source) -> Json | None:
        answers = row["answers"][key]
        return _short(row["queries"][key], [name for a in answers for name in (a["text"], *(a["aliases"] or ()))])

    # The main branch holds only a loading script, which `datasets` no longer runs.
    files = {"train": "hf://datasets/apple/mkqa@refs/convert/parquet/mkqa/train/*.parquet"}
    return PublicSet({"path": "parquet", "data_files": files}, ("train",), values, language)


def _freebaseqa() -> PublicSet:
    def values(row: Source) -> Json | None:
        answers = [answer for parse in row["Parses"] for answer in parse["Answers"]]
        return _short(row["RawQuestion"], [name for answer in answers for name in answer["AnswersName"]])

    url = "https://raw.githubusercontent.com/kelvin-jiang/FreebaseQA/master/FreebaseQA-{}.json"
    files = {"test": url.format("eval"), "validation": url.format("dev"), "train": url.format("train")}
    return PublicSet({"path": "json", "data_files": files, "field": "Questions"}, tuple(files), values)


PUBLIC_SETS = {
    "triviaqa": PublicSet(
        {"path": "mandarjoshi/trivia_qa", "name": "rc.nocontext"},
        ("validation", "train"),
        lambda row: _short(row["question"], [row["answer"]["value"], *row["answer"]["aliases"]]),
    ),
    "webquestions": PublicSet(
        {"path": "stanfordnlp/web_questions"},
        ("test", "train"),
        lambda row: _short(row["question"], row["answers"]),
    ),
    "nq-open": PublicSet(
        {"path": "google-research-datasets/nq_open"},
        ("validation", "train"),
        lambda row: _short(row["question"], row["answer"]),
    ),
    "popqa": PublicSet(
        {"path": "akariasai/PopQA"},
        ("test",),
        lambda row: _short(row["question"], json.loads(row["possible_answers"])),
    ),
    "sciq": PublicSet(
        {"path": "allenai/sciq"},
        ("test", "validation", "train"),
        lambda row: _short(row["question"], [row["correct_answer"]]),
    ),
    "mkqa-en": _mkqa("en", "en"),
    "mkqa-es": _mkqa("es", "es"),
    "mkqa-ko": _mkqa("ko", "ko"),
    "mkqa-zh": _mkqa("zh", "zh_cn"),
    "simpleqa": PublicSet(
        {"path": "basicv8vc/SimpleQA"}, ("test",), lambda row: _short(row["problem"], [row["answer"]])
    ),
    "fictionalqa": PublicSet(
        {"path": "tomg-group-umd/fictionalqa", "name": "fict_qa"},
        ("train",),
        lambda row: _short(row["question"], [row["natural_answer"]]),
    ),
    "freebaseqa": _freebaseqa(),
    "squad2": PublicSet(
        {"path": "rajpurkar/squad_v2"}, ("validation", "train"), _columns("question", "context", "answers")
    ),
    "ragtruth": PublicSet({"path": "wandb/RAGTruth-processed"}, ("test", "train"), _ragtruth),
    "arc-easy": _arc("ARC-Easy"),
    "arc-challenge": _arc("ARC-Challenge"),
    "clinc": PublicSet(
        {"path": "clinc/clinc_oos", "name": "plus"},
        ("test", "validation", "train"),
        _columns("text", "intent"),
        label="intent",
    ),
    "gsm8k": PublicSet({"path": "openai/gsm8k", "name": "main"}, ("test", "train"), _columns("question", "answer")),
    "svamp": PublicSet(
        {"path": "ChilleD/SVAMP"}, ("test", "train"), _columns("Body", "Question", "Equation", "Answer")
    ),
    "dolly": PublicSet(
        {"path": "databricks/databricks-dolly-15k"}, ("train",), _columns("instruction", "context", "response")
    ),
}


def public_records(name: str, split: str | None, columns: Columns) -> Iterator[FileRecord]:
    """`columns.context` may name one of the set's own columns, to give a closed-book set its passages."""
    public = PUBLIC_SETS[name]
    split = split or public.splits[0]
    if split not in public.splits:
        raise DataError(f"{name} has no split {split!r} with answers; it has {', '.join(public.splits)}")
    if columns != Columns(context=columns.context, set=columns.set):
        raise DataError(f"{name} is a public set: only --context-column and --set-column apply to it")
    left_out = 0
    rows = download(name, public.arguments, split)
    for number, row in enumerate(rows, 1):
        place = f"{name}:{split}, row {number}"
        try:
            if public.label:
                row = {**row, public.label: rows.features[public.label].int2str(row[public.label])}
            values = public.values(row)
            context = {"context": row[columns.context]} if columns.context else {}
            group = row[columns.set] if columns.set else name
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise DataError(f"{place}: cannot read {error} from the columns {', '.join(row)}") from None
        if values is None:
            left_out += 1
        else:
            yield FileRecord(place, {**values, **context, "set": group, "language": public.language}, from_json=True)
    if left_out:
        _log.warning("%s:%s: left out %d rows without a question or a short answer.", name, split, left_out)


def download(name: str, arguments: Mapping[str, Any], split: str) -> Any:
    """A `datasets.Dataset`."""
    try:
        import datasets
    except ImportError:
        raise DataError(f"{name} needs the datasets package: pip install datasets") from None
    try:
        return datasets.load_dataset(**arguments, split=split)
    except Exception as error:  # the hub's client, fsspec and Arrow share no base class
        cause = " ".join(str(error).split())
        raise DataError(f"{name} could not be downloaded ({cause}); check the network, or give a file") from None

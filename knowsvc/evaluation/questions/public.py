"""Public question sets by name, through the optional `datasets` package."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.cells import is_blank
from knowsvc.evaluation.questions.question import Columns
from knowsvc.evaluation.questions.records import Record

_log = logging.getLogger(__name__)

Source = Mapping[str, Any]
Pair = tuple[str, list[str | None]]


@dataclass(frozen=True, slots=True)
class PublicSet:
    arguments: Mapping[str, Any]
    """For `datasets.load_dataset`."""
    splits: tuple[str, ...]
    """Those that have answers, the default first."""
    pair: Callable[[Source], Pair]
    """A row's question and aliases."""
    language: str = "en"


def _mkqa(language: str, key: str) -> PublicSet:
    def pair(row: Source) -> Pair:
        answers = row["answers"][key]
        return row["queries"][key], [name for a in answers for name in (a["text"], *(a["aliases"] or ()))]

    # The main branch holds only a loading script, which `datasets` no longer runs.
    files = {"train": "hf://datasets/apple/mkqa@refs/convert/parquet/mkqa/train/*.parquet"}
    return PublicSet({"path": "parquet", "data_files": files}, ("train",), pair, language)


def _freebaseqa() -> PublicSet:
    def pair(row: Source) -> Pair:
        answers = [answer for parse in row["Parses"] for answer in parse["Answers"]]
        return row["RawQuestion"], [name for answer in answers for name in answer["AnswersName"]]

    url = "https://raw.githubusercontent.com/kelvin-jiang/FreebaseQA/master/FreebaseQA-{}.json"
    files = {"test": url.format("eval"), "validation": url.format("dev"), "train": url.format("train")}
    return PublicSet({"path": "json", "data_files": files, "field": "Questions"}, tuple(files), pair)


PUBLIC_SETS = {
    "triviaqa": PublicSet(
        {"path": "mandarjoshi/trivia_qa", "name": "rc.nocontext"},
        ("validation", "train"),
        lambda row: (row["question"], [row["answer"]["value"], *row["answer"]["aliases"]]),
    ),
    "webquestions": PublicSet(
        {"path": "stanfordnlp/web_questions"},
        ("test", "train"),
        lambda row: (row["question"], row["answers"]),
    ),
    "nq-open": PublicSet(
        {"path": "google-research-datasets/nq_open"},
        ("validation", "train"),
        lambda row: (row["question"], row["answer"]),
    ),
    "popqa": PublicSet(
        {"path": "akariasai/PopQA"},
        ("test",),
        lambda row: (row["question"], json.loads(row["possible_answers"])),
    ),
    "sciq": PublicSet(
        {"path": "allenai/sciq"},
        ("test", "validation", "train"),
        lambda row: (row["question"], [row["correct_answer"]]),
    ),
    "mkqa-en": _mkqa("en", "en"),
    "mkqa-es": _mkqa("es", "es"),
    "mkqa-ko": _mkqa("ko", "ko"),
    "mkqa-zh": _mkqa("zh", "zh_cn"),
    "simpleqa": PublicSet({"path": "basicv8vc/SimpleQA"}, ("test",), lambda row: (row["problem"], [row["answer"]])),
    "fictionalqa": PublicSet(
        {"path": "tomg-group-umd/fictionalqa", "name": "fict_qa"},
        ("train",),
        lambda row: (row["question"], [row["natural_answer"]]),
    ),
    "freebaseqa": _freebaseqa(),
}


def public_records(name: str, split: str | None, columns: Columns) -> Iterator[Record]:
    """Closed-book, unless `columns.context` names one of the set's own columns."""
    public = PUBLIC_SETS[name]
    split = split or public.splits[0]
    if split not in public.splits:
        raise DataError(f"{name} has no split {split!r} with answers; it has {', '.join(public.splits)}")
    if columns != Columns(context=columns.context, set=columns.set):
        raise DataError(f"{name} is a public set: only --context-column and --set-column apply to it")
    left_out = 0
    for number, row in enumerate(download(name, public.arguments, split), 1):
        place = f"{name}:{split}, row {number}"
        try:
            question, answers = public.pair(row)
            context = row[columns.context] if columns.context else None
            group = row[columns.set] if columns.set else name
        except (KeyError, TypeError, ValueError) as error:
            raise DataError(f"{place}: cannot read {error} from the columns {', '.join(row)}") from None
        # No short answer is not the same as unanswerable: MKQA has none for "why" questions.
        if is_blank(question) or all(map(is_blank, answers)):
            left_out += 1
            continue
        values = {"question": question, "answers": answers, "language": public.language}
        yield Record(place, {**values, "context": context, "set": group})
    if left_out:
        _log.warning("%s:%s: left out %d rows without a question or a short answer.", name, split, left_out)


def download(name: str, arguments: Mapping[str, Any], split: str) -> Iterable[Source]:
    try:
        import datasets
    except ImportError:
        raise DataError(f"{name} needs the datasets package: pip install datasets") from None
    try:
        rows: Iterable[Source] = datasets.load_dataset(**arguments, split=split)
    except Exception as error:  # the hub's client, fsspec and Arrow share no base class
        cause = " ".join(str(error).split())
        raise DataError(f"{name} could not be downloaded ({cause}); check the network, or give a file") from None
    return rows

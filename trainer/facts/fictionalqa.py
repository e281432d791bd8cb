"""FictionalQA (Kirchenbauer et al. 2025, MIT): documents about invented events, and questions on them."""

from collections import defaultdict

from knowsvc.training import DataError
from knowsvc.training.data import Question, download

NAME = "fictionalqa"
_PATH = "tomg-group-umd/fictionalqa"


def load() -> list[Question]:
    """An event's documents repeat its facts, so all of them together are each of its questions' `context`."""
    documents: dict[str, list[str]] = defaultdict(list)
    try:
        for row in download(NAME, {"path": _PATH, "name": "fictions"}, "train"):
            documents[row["event_id"]].append(row["fiction"])
        contexts = {event: "\n\n".join(texts) for event, texts in documents.items()}
        facts = {
            row["question"]: Question(row["question"], (row["natural_answer"],), context=contexts[row["event_id"]])
            for row in download(NAME, {"path": _PATH, "name": "fict_qa"}, "train")
            if row["natural_answer"]
        }
    except KeyError as error:
        raise DataError(f"{NAME}: cannot find {error} in it. Give a file whose rows have a context") from None
    return list(facts.values())

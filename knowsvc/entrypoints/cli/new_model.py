"""After a change of model: which stored questions to ask again, and how the new model compares with the old one."""

from collections.abc import Mapping, Sequence

from knowsvc.entrypoints.cli.console import out
from knowsvc.evaluation.questions import Question, labels
from knowsvc.evaluation.report import compare
from knowsvc.evaluation.report.terminal import comparison_table
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import Json
from knowsvc.review.trust import FEWEST_TO_REFIT


def to_ask_again(stored: Sequence[Json], own: Sequence[Json], limit: int | None) -> dict[str, Question]:
    """By label, the questions that other weights answered. There are none once the active ones have labels enough."""
    if len(own) >= FEWEST_TO_REFIT:
        return {}
    own_ids = {label["id"] for label in own}
    others = [label for label in stored if label["id"] not in own_ids and _was_scored(label)]
    questions = labels.as_questions(others, with_replies=False)
    if len(questions) <= len(own):
        return {}
    return dict(list(reversed(questions.items()))[:limit])


def _was_scored(label: Json) -> bool:
    return label["signals_key"] is not None and "mean_logprob" in label["knowledge"]["signals"]


def tell_of_asking(questions: Mapping[str, Question], own: int, uniform: int) -> None:
    out.print(f"Only {own} labels are on answers of the weights now active, so those are asked the stored questions.")
    out.print(f"{uniform} of the {len(questions)} questions are random audits, and only those certify a risk.")
    if unanswered := sum(question.is_unanswerable for question in questions.values()):
        out.print(f"{unanswered} were marked wrong with no right answer, so any answer to them counts as wrong.")


def show_beside_old(held_out: Sequence[Row], labels_by_row: Mapping[str, Json]) -> None:
    """The old model's verdicts as they were served, and the new one's under its new calibration."""
    old = []
    for row in held_out:
        label: Json = labels_by_row[row.key] | {"meta_prompt": None}
        old.append(labels.as_row(label, label["knowledge"]["release"]).model_copy(update={"key": row.key}))
    out.print("\nBoth models on the held-out questions. People graded the old answers, and the grader the new ones.")
    out.print(comparison_table(compare(old, held_out), ("old model", "new model")), soft_wrap=False)
    out.print()

"""Read a command's DATA, show how it was understood, and warn where the grades suggest that it was misread."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeVar

from knowsvc.chat.request import text_of
from knowsvc.entrypoints.cli.console import notes
from knowsvc.evaluation.questions import Columns, Question, QuestionSet, read_set
from knowsvc.evaluation.questions.choices import MEANINGS
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.report.doubts import doubts
from knowsvc.evaluation.report.labels import count, excerpt
from knowsvc.evaluation.rows import Row, by_reason, listed
from knowsvc.protocol import Json
from knowsvc.tasks import is_chat
from knowsvc.tasks.layout import document_text

_T = TypeVar("_T")
_DEFAULTS = Columns()
_MOST_MESSAGES = 4
_MOST_LINES = 14
_MOST_NAMES = 12
_MOST_DOUBTS = 5
# The fields whose own names would say too little.
_ROLES = {"answer": "gold answer", "response": "logged reply", "correct": "grade", "detail": "part of the question"}


def read_questions(
    source: str, plan: Plan, columns: Columns = _DEFAULTS, limit: int | None = None, *, judged: bool = False
) -> list[Question]:
    found = read_set(source, columns, judged=judged)
    questions = found.questions[:limit]
    for line in (*_understanding(found, questions), *_example(questions[0], plan), ""):
        notes.print(line)
    return questions


def tell_left_out(rows: Sequence[Row]) -> None:
    if ungraded := sum(row.is_ungraded for row in rows):
        notes.print(f"{ungraded:,} of {len(rows):,} replies could not be graded, and are left out.")
    if reasons := by_reason(row.reason for row in rows if not row.has_verdict):
        share = f"{sum(reasons.values()):,} of {len(rows):,} questions"
        notes.print(f"{share} got no verdict, and are left out: {listed(reasons)}.", style="yellow")


def warn_of_doubts(questions: Sequence[Question], rows: Sequence[Row]) -> None:
    for doubt in islice(doubts(questions, rows), _MOST_DOUBTS):
        share = f"{doubt.alike:,} of {doubt.rows:,} answers in {excerpt(doubt.subject)}"
        grade = "right" if doubt.correct else "wrong"
        notes.print(f"Warning: {share} were graded {grade}. The likely cause: {doubt.cause}.", style="yellow")
        for question, row in doubt.examples:
            for title, text in (("Asked", row.question), ("Said", row.answer), ("Gold", _gold(question))):
                notes.print(_line(title, excerpt(text, 200)))
            notes.print()


def _understanding(found: QuestionSet, questions: Sequence[Question]) -> Iterator[str]:
    shapes = ", ".join(dict.fromkeys(layout.shape.name for layout in found.layouts))
    part = "" if len(questions) == len(found.questions) else f"the first {len(questions):,} of "
    yield f"Read {part}{count(len(found.questions), 'row')} of {excerpt(found.source)} as {shapes}."
    roles = _ROLES | {"reply": _ROLES["answer" if questions[0].response is None else "response"]}
    used: dict[str, str] = {}
    unused: dict[str, None] = {}
    for layout in found.layouts:
        used |= {name: roles.get(field, field) for field, name in layout.columns.items()}
        used |= dict.fromkeys(layout.options, "option")
        unused |= dict.fromkeys(layout.unused)
        if "documents" in layout.columns and not any(question.documents for question in found.questions):
            del used[layout.columns["documents"]]
            unused[layout.columns["documents"]] = None
    yield _line("Columns", ", ".join(name if name == role else f"{name} ({role})" for name, role in used.items()))
    if unused:
        yield _line("Not used", ", ".join(list(unused)[:_MOST_NAMES]))
    if found.notation:
        yield _line("Answers", f"each is {MEANINGS[found.notation]}")
    yield _line("Tasks", _tally(Counter(question.task or "to be detected" for question in questions)))
    yield _line("Rows", _tally(Counter(map(_kind, questions))))


def _kind(question: Question) -> str:
    if question.correct is not None:
        return "with a graded reply"
    if question.needs_judge:
        return "with a logged reply for the judge"
    if is_chat(question.task):
        return "with no grade"
    if question.response is not None:
        return "with a logged reply to grade"
    return "to ask with no right answer" if question.is_unanswerable else "to ask"


def _example(question: Question, plan: Plan) -> Iterator[str]:
    request = plan.request(question)
    limit = f", with at most {request['max_tokens']} tokens to answer" if question.response is None else ""
    yield f"The first row, as the model will see it{limit}:"
    for message in _ends([_message(each) for each in request["messages"]], _MOST_MESSAGES, [_line("", "[…]")]):
        yield from message
    if question.documents:
        yield _line("Documents", " | ".join(map(document_text, question.documents)))
    if question.tools:
        yield _line("Tools", ", ".join(tool[tool["type"]]["name"] for tool in question.tools))
    if question.response_format:
        yield _line("Format", json.dumps(question.response_format, ensure_ascii=False))
    if question.response is not None:
        yield _line("Reply", question.response)
    if question.correct is not None:
        yield _line("Grade", "right" if question.correct else "wrong")
    if gold := _gold(question):
        yield _line("Gold", gold)


def _gold(question: Question) -> str:
    structure = question.fields if question.calls is None else question.calls
    if structure is not None:
        return json.dumps(structure, ensure_ascii=False)
    return "(no answer is right)" if question.is_unanswerable else " | ".join(question.answers)


def _message(message: Json) -> list[str]:
    first, *rest = _ends(text_of(message).split("\n"), _MOST_LINES, "[…]")
    return [_line(message["role"], first), *(_line("", line) for line in rest)]


def _ends(items: list[_T], most: int, gap: _T) -> list[_T]:
    return items if len(items) <= most else [*items[: most // 2], gap, *items[-most // 2 :]]


def _tally(counts: Counter[_T]) -> str:
    return ", ".join(f"{rows:,} {name}" for name, rows in counts.most_common())


def _line(title: str, text: str) -> str:
    return f"  {excerpt(title):<10}{excerpt(text)}".rstrip()

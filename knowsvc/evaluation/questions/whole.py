"""What only a whole file shows: its labels, its fields, its tasks, and how its answers name an option."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from knowsvc.chat.request import ChatRequest
from knowsvc.errors import DataError
from knowsvc.evaluation.questions.choices import MEANINGS, named_option, notations
from knowsvc.evaluation.questions.question import Question
from knowsvc.evaluation.questions.records import Entry
from knowsvc.evaluation.questions.shapes import EXTRACTION, NOTATIONS, Notation
from knowsvc.evaluation.questions.structures import format_of
from knowsvc.protocol import Json, TaskName
from knowsvc.tasks import Prompt, task_of
from knowsvc.tasks.reading import read_layout
from knowsvc.text.words import normalise

# More labels than this are not a set of classes, and each prompt would list them all.
_MOST_LABELS = 300
# Where this share of a set are calculations, so are its other rows with a gold number: detection missed them.
_NEARLY_ALL = 0.8


def complete(entries: Sequence[Entry]) -> tuple[list[Question], Notation | None]:
    """The finished questions, and the notation of their answers where they have options."""
    _check_replies(entries)
    notation = _notation(entries)
    labels = _labels(entries)
    formats = _formats(entries)
    questions = []
    for entry in entries:
        row = entry.question
        if row.choices:
            row = replace(row, answers=tuple(dict.fromkeys(_option(entry, each, notation) for each in row.answers)))
        elif task_of(entry.layout.shape.task).has_options:
            row = replace(row, choices=labels)
        if _needs_format(row):
            row = replace(row, response_format=formats[row.set])
        if entry.layout.shape is EXTRACTION:
            row = replace(row, question=_extraction_prompt(row))
        questions.append(row)
    return _with_tasks(questions), notation


def _check_replies(entries: Sequence[Entry]) -> None:
    """Where other rows have a gold answer beside their reply, a row without one must not take its reply for gold."""
    replies = [entry for entry in entries if "reply" in entry.layout.columns]
    gold = next((entry.layout.columns["answer"] for entry in replies if "answer" in entry.layout.columns), None)
    for place, layout, row in replies:
        if gold and row.response is None and "answer" not in layout.columns:
            raise DataError(f"{place}: the row has no {gold!r}, as others have; add it, or remove the row")


def _with_tasks(rows: list[Question]) -> list[Question]:
    """A row whose shape names no task gets the one that its structure shows. Without one, the server detects it."""
    tasks = [row.task or _detected(row) for row in rows]
    sizes = Counter(row.set for row in rows)
    calculations = Counter(row.set for row, task in zip(rows, tasks, strict=True) if task_of(task).is_calculation)
    for index, row in enumerate(rows):
        if not row.task and _has_number(row) and calculations[row.set] >= _NEARLY_ALL * sizes[row.set]:
            tasks[index] = "reasoning"
    return [row if task == row.task else replace(row, task=task) for row, task in zip(rows, tasks, strict=True)]


def _detected(row: Question) -> TaskName | None:
    messages = row.messages or [{"role": "user", "content": row.question}]
    prompt = Prompt.of(ChatRequest({"messages": messages, **row.request_parts}))
    task = task_of(read_layout(prompt, None).task)
    # A row's task is named to the server, which can tell a long persona from a passage. Structure alone cannot.
    if task.reads_sources and not task.is_structured and not prompt.has_retrieved:
        return None
    return None if task.is_default or (task.is_calculation and not _has_number(row)) else task.name


def _has_number(row: Question) -> bool:
    return any(character.isdigit() for answer in row.answers for character in answer)


def _notation(entries: Sequence[Entry]) -> Notation | None:
    """How the answers name their options. None where they mix texts and letters. Two that fit are an error."""
    listed = [entry for entry in entries if entry.question.choices and entry.question.answers]
    if not listed:
        return None
    place, layout, _ = listed[0]
    column = layout.columns.get("answer", "answer")
    fitting = notations([(answer, row.choices) for _, _, row in listed for answer in row.answers])
    if stated := NOTATIONS.get(normalise(column)):
        return stated
    if layout.shape.notation in fitting:
        return layout.shape.notation
    if len(fitting) > 1:
        names = {notation: name.replace(" ", "_") for name, notation in NOTATIONS.items()}
        advice = ", or ".join(f"to {names[each]!r} if it is {MEANINGS[each]}" for each in fitting)
        raise DataError(f"{place}: it is not clear which option {column!r} names; rename the column {advice}")
    if fitting:
        return fitting[0]
    # No notation fits every row, so the one that fits the first rows leads to the row that is wrong.
    first = listed[0].question
    return next((each for each in notations([(first.answers[0], first.choices)]) if each in ("index", "number")), None)


def _option(entry: Entry, answer: str, notation: Notation | None) -> str:
    options = entry.question.choices
    if (option := named_option(answer, options, notation)) is None:
        meaning = MEANINGS[notation] if notation else "an option's text or letter"
        raise DataError(
            f"{entry.place}: the answer {answer[:60]!r}, read as {meaning}, is none of its {len(options)} options"
        )
    return option


def _labels(entries: Sequence[Entry]) -> tuple[str, ...]:
    labelled = [each for each in entries if task_of(each.layout.shape.task).has_options and not each.question.choices]
    labels = tuple(sorted({label for entry in labelled for label in entry.question.answers}))
    if labelled and (not 1 < len(labels) <= _MOST_LABELS or all(label.isdecimal() for label in labels)):
        place, columns = labelled[0].place, labelled[0].layout.columns
        raise DataError(
            f"{place}: {columns['answer']!r} should hold the names of 2 to {_MOST_LABELS} classes, and not numbers; "
            f"write their names, or ask each text as it stands with --question-column {columns['question']!r} "
            f"--answer-column {columns['answer']!r}"
        )
    return labels


def _needs_format(row: Question) -> bool:
    return row.fields is not None and not (row.response_format or row.structured_outputs)


def _formats(entries: Sequence[Entry]) -> dict[str | None, Json]:
    """A response format for each set, made from the fields of its rows that bring none."""
    sets = defaultdict(list)
    for _, _, row in entries:
        if row.fields is not None and _needs_format(row):
            sets[row.set].append(row.fields)
    return {name: format_of(rows) for name, rows in sets.items()}


def _extraction_prompt(row: Question) -> str:
    """A bare text asks for nothing, and a schema constrains the reply without being shown to the model."""
    names = (row.response_format or {}).get("json_schema", {}).get("schema", {}).get("properties", {})
    wanted = f"whichever of these fields the text gives: {', '.join(names)}" if names else "the text's fields"
    return f"Extract as JSON {wanted}.\n\n{row.question}"

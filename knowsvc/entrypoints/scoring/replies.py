"""From a row of a log to the request that scores its reply."""

from dataclasses import replace
from typing import NamedTuple

from knowsvc.entrypoints.api.formats import messages_body, responses_body
from knowsvc.errors import DataError, RequestError
from knowsvc.evaluation.questions import Columns, nested, structures
from knowsvc.evaluation.questions.layout import find_layout
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.questions.records import FileRecord, to_entry
from knowsvc.protocol import Json


class LoggedReply(NamedTuple):
    question: str
    text: str
    # Without the logged model's name and its options of sampling, which say nothing of the reply.
    request: Json


def logged_reply(record: FileRecord, columns: Columns) -> LoggedReply:
    """Raises `DataError`, with the row's place and the cause."""
    try:
        record = _with_chat_request(record, columns)
    except (RequestError, ValueError, RecursionError) as error:
        raise DataError(f"{record.place}: {error}") from None
    row = to_entry(record, columns, judged=False).question
    plan = Plan()
    options = {"sentences": True, "task": row.task, "language": plan.language_for(row) if row.language else None}
    abstention = {name: value for name, value in options.items() if value is not None}
    request = {"messages": plan.messages(row), **row.request_parts, "abstention": abstention}
    return LoggedReply(row.question, row.response or "", request)


def _with_chat_request(record: FileRecord, columns: Columns) -> FileRecord:
    """A request of the Responses or the Messages API becomes a chat request. Its response shows which it is."""
    names = find_layout(tuple(record.values), columns).columns
    if not names.keys() >= {"question", "response"}:
        return record
    request = nested.opened(nested.value_at(record.values, names["question"]))
    response = nested.opened(nested.value_at(record.values, names["response"]))
    match request, response:
        case {"input": _}, {"object": "response"}:
            translation = responses_body.translate(structures.data(request))
        case {"messages": _}, {"type": "message"}:
            translation = messages_body.translate({"max_tokens": 1} | structures.data(request))
        case _:
            return record
    return replace(record, values={**record.values, names["question"]: translation.chat_body})

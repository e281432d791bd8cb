"""The form that an item's answer must have, and whether its draft has it."""

from knowsvc.chat import constraints
from knowsvc.chat.request import ChatRequest
from knowsvc.protocol import Json


def answer_fault(parts: Json, details: Json, answer: str) -> str | None:
    """What is wrong with this text as a correction. An answer that was judged by its fields must stay JSON."""
    request = ChatRequest(parts)
    if "fields" in details and request.is_free_text and not request.functions:
        request = ChatRequest(parts | {"response_format": {"type": "json_object"}})
    return constraints.answer_fault(request, answer)


def draft_fault(parts: Json, details: Json, draft: str) -> str | None:
    """How the draft breaks the form that its request spelled out, as a sentence for the reviewer."""
    request = ChatRequest(parts)
    calls = details.get("draft_tool_calls")
    for call in calls or ():
        if found := constraints.call_fault(request, call["function"]):
            field, cause = found
            return f"The call's field `{field}` {cause}"
    if draft and not calls and (fault := constraints.answer_fault(request, draft)):
        return f"The draft {fault}"
    return None

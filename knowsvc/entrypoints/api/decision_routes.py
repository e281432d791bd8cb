"""The routes by which an application asks for a person's decision, and a reviewer makes or amends one."""

from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from knowsvc.chat.request import ChatRequest
from knowsvc.common.threads import off_the_loop
from knowsvc.entrypoints.api.http import Route, StrictBody, json_response
from knowsvc.entrypoints.api.keys import caller_of, profile_of
from knowsvc.entrypoints.api.review_routes import Answer, Id, Name, checked_profile, reviews_of
from knowsvc.entrypoints.api.routes import service_of
from knowsvc.protocol import Json
from knowsvc.review import decisions, escalation, retries
from knowsvc.review.records import REQUEST_PARTS, StoredText

router = APIRouter(route_class=Route)


class FunctionBody(StrictBody):
    name: str
    arguments: str


class ToolCall(StrictBody):
    """A call in the shape of a chat completion's."""

    id: str | None = None
    type: Literal["function"] = "function"
    function: FunctionBody


ToolCalls = Annotated[list[ToolCall], Field(min_length=1)]
Span = Annotated[list[int], Field(min_length=2, max_length=2)]


class DecisionBody(StrictBody):
    """A reviewer's ruling on a draft, with the right answer or the right calls if they know them."""

    correct: bool
    answer: Answer | None = None
    tool_calls: ToolCalls | None = None
    for_anyone: bool = False
    decision_id: Name | None = None
    wrong_spans: list[Span] = Field(default_factory=list)
    wrong_paths: list[str] = Field(default_factory=list)

    def made(self) -> decisions.Decision:
        return decisions.Decision(id=self.decision_id, **self.model_dump(exclude={"decision_id"}))


class Amendment(DecisionBody):
    """A new ruling. With `replaces`, it is refused unless the decision that counts has that `resolved_at`."""

    replaces: float | None = None


class Escalation(StrictBody):
    """An answer for a person to look at, with the request that it answers."""

    messages: list[Json]
    draft: str
    draft_tool_calls: ToolCalls | None = None
    completion_id: Id | None = None
    choice: Annotated[int, Field(ge=0)] = 0
    profile: str | None = None
    user: str | None = None
    safety_identifier: str | None = None
    metadata: Json | None = None
    documents: list[Json] | None = None
    tools: list[Json] | None = None
    tool_choice: Json | str | None = None
    response_format: Json | None = None
    structured_outputs: Json | None = None
    chat_template_kwargs: Json | None = None

    def text(self, profile: str) -> StoredText:
        asked = {"messages", "user", "safety_identifier", "metadata", *REQUEST_PARTS}
        chat = ChatRequest.parse(self.model_dump(include=asked))
        details = self.model_dump(include={"draft_tool_calls", *REQUEST_PARTS})
        given = {name: part for name, part in details.items() if part}
        answer = self.model_dump(include={"draft", "draft_tool_calls", "completion_id", "choice"})
        request_key = retries.request_key(profile, chat, answer)
        return StoredText(chat.messages, self.draft, given, chat.user, self.metadata, request_key=request_key)


@router.post("/v1/reviews")
async def escalate(body: Escalation, request: Request) -> Response:
    """Queue any answer for a person."""
    reviews, caller = reviews_of(request), caller_of(request.scope)
    profile = profile_of(request.scope, body.profile).name
    text = await off_the_loop(len(await request.body()), body.text, profile)
    if body.completion_id:
        asked = (caller, text, body.completion_id, body.choice, checked_profile(request, body.profile))
        record = await reviews.once_recorded(lambda: reviews.database.read(escalation.of_completion, *asked))
    else:
        record = escalation.unscored(caller, text, profile, service_of(request).releases.of(profile).id)
    limits = (reviews.settings.max_open_reviews, reviews.subscribers)
    item = await reviews.database.write(escalation.add, caller, record, *limits, is_new=not body.completion_id)
    return json_response(item)


@router.post("/v1/reviews/{review_id}/resolve")
async def resolve_review(review_id: Id, decision: DecisionBody, request: Request) -> Response:
    """It needs no lease, and can be sent again safely."""
    return json_response(await reviews_of(request).decide(review_id, caller_of(request.scope), decision.made()))


@router.post("/v1/reviews/{review_id}/amend")
async def amend_review(review_id: Id, decision: Amendment, request: Request) -> Response:
    """Replace the decision on a resolved item. Both are kept, and the new one counts."""
    caller = caller_of(request.scope)
    return json_response(await reviews_of(request).decide(review_id, caller, decision.made(), amends=True))

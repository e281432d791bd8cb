"""Which later requests a person's decision is served to."""

import sqlalchemy as sa

from knowsvc.chat.request import ChatRequest
from knowsvc.protocol import Json
from knowsvc.review import items
from knowsvc.review.records import fingerprint
from knowsvc.review.tables import reviews, verdicts

# How an answer is sampled, sent or accounted for. Any other field may change what the answer must be, and so counts.
_HOW = {
    *("model", "n", "seed", "temperature", "top_p", "top_k", "min_p", "max_tokens", "max_completion_tokens"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "reasoning_effort", "thinking_token_budget"),
    *("stream", "stream_options", "logprobs", "top_logprobs", "include_reasoning", "stop"),
    *("user", "safety_identifier", "metadata", "store", "service_tier", "prompt_cache_key", "request_id"),
    *("prompt_cache_options", "prompt_cache_retention"),
}
# Stored keys were made from these fields, in this order.
_USUAL = (
    *("messages", "documents", "chat_template_kwargs", "continue_final_message"),
    *("tools", "tool_choice", "parallel_tool_calls", "functions", "function_call"),
    *("response_format", "structured_outputs"),
)


def match_key(owner: str, profile: str, chat: ChatRequest) -> str:
    usual = map(chat.body.get, _USUAL)
    others = sorted(chat.body.keys() - _HOW - set(_USUAL))
    return fingerprint(owner, profile, *usual, *([name, chat.body[name]] for name in others))


def person_key(match: str, chat: ChatRequest) -> str | None:
    """None where the request does not say who sent it. No two such requests are known to be one person's."""
    return fingerprint(match, fingerprint(*chat.identifiers)) if chat.identifiers else None


def find(connection: sa.Connection, match: str, person: str | None) -> Json | None:
    """The latest decision that is for anyone or for this person, with its item's id and task."""
    keys = [match, person] if person else [match]
    query = sa.select(*reviews.c["id", "status", "decisions"], verdicts.c.knowledge).join_from(reviews, verdicts)
    row = connection.execute(query.where(reviews.c.reuse_key.in_(keys)).order_by(reviews.c.resolved.desc())).first()
    return items.decision_of(row) | {"review_id": row.id, "task": row.knowledge.get("task")} if row else None


def retire(connection: sa.Connection, key: str) -> None:
    """Stop serving the older decisions for the same people, or one would come back when the newest is taken back."""
    connection.execute(sa.update(reviews).where(reviews.c.reuse_key == key).values(reuse_key=None))

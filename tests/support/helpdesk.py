"""A helpdesk's server on a scripted engine, and its requests. `python -m tests.support.helpdesk` serves it."""

import json
import re

import uvicorn

from knowsvc.core.service import Service
from knowsvc.engines.base import logprob_entry
from knowsvc.entrypoints.api.app import create_app
from knowsvc.settings import Settings
from tests.support.chat import user
from tests.support.reviewing import get, queued
from tests.support.scripted import ScriptedEngine

CONFIG = """
[profiles.support]
reuse = true
[profiles.bounded]
max_risk = 0.05
[keys.ann]
role = "reviewer"
secret_env = ["ANN_KEY"]
[keys.bo]
role = "reviewer"
secret_env = ["BO_KEY"]
"""
SECRETS = {"ANN_KEY": "ann-key", "BO_KEY": "bo-key"}

ARTICLE = (
    "📦 Returns. You can send back any unworn item within 30 days of delivery. Start a return under Orders in your "
    "account, and print the label. We refund the original payment method within 5 working days."
)
_STRING = {"type": "string"}
ORDER = {
    "type": "object",
    "properties": {
        "product": _STRING,
        "quantity": {"type": "integer", "minimum": 1},
        "delivered": _STRING | {"format": "date"},
    },
    "required": ["product", "quantity"],
    "additionalProperties": False,
}
_CANCEL = {
    "type": "object",
    "properties": {
        "order_id": _STRING | {"description": "As printed on the receipt"},
        "account": {"type": "integer"},
        "postcode": {"anyOf": [_STRING, {"type": "null"}]},
    },
    "required": ["order_id"],
}
# Each is the arguments of one request. `says` is what the engine answers, with a ~ before each doubtful word.
GROUNDED = {
    "question": [
        {"role": "system", "content": f"Answer from this article.\n\n{ARTICLE}"},
        *user("Can I return shoes?"),
    ],
    "says": "👟 You can send back any unworn item within 30 days. A return ~costs ~4 ~euros.",
}
EXTRACTED = {
    "question": "Please send me 2 more of the blue kettle.",
    "response_format": {"type": "json_schema", "json_schema": {"name": "order", "schema": ORDER}},
    "says": '{"product": "blue kettle", "quantity": 2, "delivered": "~2024-03-01"}',
}
CALLED = {
    "question": "Cancel my order, please. My account is 9007199254740993.",
    "tools": [{"type": "function", "function": {"name": "cancel_order", "parameters": _CANCEL}}],
    "abstention": {"mode": "review", "min_confidence": 1, "calls": "judge"},
    "says": '{"name": "cancel_order", "arguments": {"order_id": "~12345", "account": 9007199254740993}}',
}
_LOOKUP = {"id": "1", "type": "function", "function": {"name": "find_order", "arguments": '{"number": "A-17"}'}}
LONG = {
    "question": [
        *user("Hello"),
        {"role": "assistant", "content": None, "tool_calls": [_LOOKUP]},
        {"role": "tool", "tool_call_id": "1", "content": '{"status": "lost"}'},
        *({"role": role, "content": f"Turn {turn}."} for turn in range(8) for role in ("assistant", "user")),
        {"role": "assistant", "content": "Is there anything else?"},
        *user("Background. " * 200 + "How do I reset it?"),
    ],
    "says": "## Steps\nHold **the red button**, then run `reset`.\n```sh\nreset --all\n```\nAfter that you",
    "ends": "length",
}


class HelpdeskEngine(ScriptedEngine):
    """It answers with the request's `says`, or else with its own."""

    says = "The answer is ~Paris."

    async def complete(self, request):
        self.requests.append(request)
        tokens = re.findall(r"\s*~?(?:[\w-]+|\S)", request.get("says", self.says))
        entries = [_entry(token.replace("~", ""), -4.0 if "~" in token else -0.01) for token in tokens]
        message = {"role": "assistant", "content": "".join(entry["token"] for entry in entries)}
        if request.get("tools"):
            made = json.loads(message["content"])
            function = {"name": made["name"], "arguments": json.dumps(made["arguments"])}
            message |= {"content": None, "tool_calls": [{"id": "call_0", "type": "function", "function": function}]}
        ending = {"finish_reason": request.get("ends", "stop")}
        return {"choices": [{"index": 0, "message": message, "logprobs": {"content": entries}, **ending}]}


def _entry(text, logprob):
    rival = -4.1 if logprob < -1 else -7.0
    return logprob_entry(text, logprob, [(text, logprob), *((f" rival{rank}", rival - rank) for rank in range(6))])


def waiting(server, *questions, **fields):
    return [queued(server, question, **fields) for question in questions]


def decided(server, review_id, key="app-key"):
    """The item as its application sees it, or another key, once it is resolved."""
    item = get(server, f"/v1/reviews/{review_id}", key, wait=30)
    assert item["status"] == "resolved"
    return item


def status(server, review_id):
    return get(server, f"/v1/reviews/{review_id}")["status"]


if __name__ == "__main__":
    settings = Settings()
    uvicorn.run(create_app(Service(HelpdeskEngine(), settings)), port=settings.port, log_level="warning")

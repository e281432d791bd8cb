"""Short ways to ask in the Responses and Messages APIs."""

import json

import anthropic

from tests.support.chat import KNOWN, user

RESPONSES, MESSAGES, CHAT = "/v1/responses", "/v1/messages", "/v1/chat/completions"
NEVER = {"mode": "abstain", "min_confidence": 1, "message": "Not sure."}


def anthropic_client(server, key="app-key"):
    return anthropic.Anthropic(base_url=server.url, api_key=key, max_retries=0)


def body_for(path, question=KNOWN, **fields):
    if path == RESPONSES:
        return {"input": question, "max_output_tokens": 12, "temperature": 0} | fields
    return {"messages": user(question), "max_tokens": 12, "temperature": 0} | fields


def events_of(response):
    """A stream's events. Each is named by its type."""
    events = []
    for block in response.text.split("\n\n"):
        if block and not block.startswith(":"):
            name, data = block.split("\n")
            events.append(json.loads(data.removeprefix("data: ")))
            assert name == f"event: {events[-1]['type']}"
    return events

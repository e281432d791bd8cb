"""Short ways to write requests."""

from dataclasses import replace
from typing import get_args

from knowsvc import Knowledge
from knowsvc.core.events import Request
from knowsvc.entrypoints.api import chat_format
from knowsvc.protocol import Mode

KNOWN = "What is the capital of France?"
UNKNOWN = "Who designed the Vexmoor Lantern Bridge of Quillhaven?"
# Each mode, and each way to decide, with a threshold that no answer reaches.
EVERY_MODE = [
    *({"mode": mode} if mode == "off" else {"mode": mode, "min_confidence": 1} for mode in get_args(Mode)),
    *({"mode": mode, "min_confidence": 1, "decide": "early"} for mode in ("flag", "abstain")),
]


def user(text):
    return [{"role": "user", "content": text}]


def request(question=KNOWN, **fields):
    messages = user(question) if isinstance(question, str) else question
    return {"messages": messages, "temperature": 0, "max_tokens": 12, **fields}


def sdk_request(server, question=KNOWN, abstention=None, extra=None, **fields):
    extra_body = {"abstention": abstention, **(extra or {})}
    return {"model": server.model, **request(question, **fields), "extra_body": extra_body}


def create(server, question=KNOWN, abstention=None, **fields):
    return server.openai().chat.completions.create(**sdk_request(server, question, abstention, **fields))


def verdict(server, question=KNOWN, abstention=None, **fields):
    return create(server, question, abstention, **fields).choices[0].knowledge


def text_of(chunks, index=0):
    choices = [choice for chunk in chunks for choice in chunk.choices if choice.index == index]
    return "".join(choice.delta.content or "" for choice in choices)


async def complete(service, body, **fields):
    """Straight through the pipeline, with no HTTP."""
    asked = replace(Request.parse(body, service.settings.mode), **fields)
    return await chat_format.completion(service.pipeline.run(asked), asked.chat)


def stream(service, body):
    asked = Request.parse(body, service.settings.mode)
    return chat_format.chunks(service.pipeline.run(asked), asked.chat)


async def score(service, body, response):
    return Knowledge.model_validate((await complete(service, body, logged_reply=response))["choices"][0]["knowledge"])

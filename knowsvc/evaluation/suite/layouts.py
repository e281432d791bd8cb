"""The ways in which applications put sources into a prompt. A fit that has seen only one learns that one."""

import json
from collections.abc import Callable, Sequence
from random import Random

from knowsvc.evaluation.questions import Question
from knowsvc.protocol import Json

_LISTINGS: list[Callable[[int, Json], str]] = [
    lambda number, article: f"{article['title']}: {article['text']}",
    lambda number, article: f"## {article['title']}\n{article['text']}",
    lambda number, article: f"[{number}] ({article['title']}) {article['text']}",
    lambda number, article: f'<doc id="{number}" title="{article["title"]}">\n{article["text"]}\n</doc>',
]
# The system message and the user's last one.
_TEMPLATES = [
    ("{persona}\n\n{sources}", "{question}"),
    ("{persona}\n\nSources:\n{sources}", "{question}"),
    ("{persona}\n\n<context>\n{sources}\n</context>\n\nIf the context does not say, say so.", "{question}"),
    ("{persona}", "Context:\n{sources}\n\nQuestion: {question}"),
    ("{persona}", "{sources}\n\n{question}"),
    ("{persona}", "<documents>\n{sources}\n</documents>\n\n{question}"),
]
_BY_TOOL = 0.15


def laid_out(written: Json, exchange: Json, draw: Random) -> Question:
    """`written` has the persona and the articles, and `exchange` the question and any turns before it."""
    persona, articles = written["persona"], written["articles"]
    question, history = exchange["question"], exchange.get("history") or ()
    if draw.random() < _BY_TOOL:
        messages = [_turn("system", persona), *history, _turn("user", question), *_searched(articles, question)]
    else:
        listing, (system, user) = draw.choice(_LISTINGS), draw.choice(_TEMPLATES)
        sources = "\n\n".join(listing(number, article) for number, article in enumerate(articles, 1))
        texts = {"persona": persona, "sources": sources, "question": question}
        messages = [_turn("system", system.format(**texts)), *history, _turn("user", user.format(**texts))]
    return Question(question, messages=tuple(messages), task="grounded")


def _searched(articles: Sequence[Json], question: str) -> list[Json]:
    function = {"name": "search", "arguments": json.dumps({"query": question}, ensure_ascii=False)}
    call = _turn("assistant", "") | {"tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
    result = articles[0]["text"] if len(articles) == 1 else json.dumps(list(articles), ensure_ascii=False)
    return [call, _turn("tool", result) | {"tool_call_id": "call_1"}]


def _turn(role: str, text: str) -> Json:
    return {"role": role, "content": text}

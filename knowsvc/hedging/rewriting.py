"""Let the model work a hedge into a sentence, and accept the result only if it added that and changed nothing."""

import logging
import re

from knowsvc.chat.draft import answer_of
from knowsvc.chat.escaping import Escaper
from knowsvc.chat.prompts import NO_THINKING
from knowsvc.engines.base import Engine
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Json

logger = logging.getLogger(__name__)

_PROMPT = 'Rewrite this sentence so that it holds the words "{words}". Change nothing else.\n\n{sentence}'
_EXAMPLES = ("The river rises in the eastern hills.", "The mill was built by the monks in 1204.")
# What a hedge may bring with it. No negation is among them.
_GLUE = {"it", "is", "it's", "that", "i", "think", "believe"}
_STOPS = ".,:"


async def rewritten(engine: Engine, request: Json, sentence: str, words: str) -> str | None:
    turns = [turn for example in _EXAMPLES for turn in (_asking(example, words), _showing(example, words))]
    asking = {name: request[name] for name in ("model", "cache_salt") if name in request} | {
        "messages": [*turns, _asking(Escaper(engine.model.special_tokens).text(sentence), words)],
        "max_tokens": len(engine.model.tokenizer.encode(f"{sentence} {words}", add_special_tokens=False)) + 48,
        "temperature": 0,
        "stop": "\n",
    }
    try:
        reply = await engine.complete(
            engine.model.template.without_thought(asking, {"chat_template_kwargs": NO_THINKING})
        )
    except KnowsvcError as error:
        logger.warning("A rewrite failed, so the plain wording stands: %s", error)
        return None
    text = answer_of(reply["choices"][0]["message"].get("content") or "")
    return text if only_adds(sentence, text, words) else None


def only_adds(sentence: str, rewrite: str, words: str) -> bool:
    """Whether `rewrite` is `sentence` with the hedge before or after it, and nothing but glue around that.

    Inside a sentence, even after its verb, a hedge could part a title such as Tender is the Night.
    """
    body, rewrite = sentence.removesuffix("."), rewrite.removesuffix(".")
    first = body.partition(" ")[0]
    lowered = body[:1].lower() + body[1:] if first.istitle() and len(first) > 1 else body
    for pattern in (f"(.+) (?:{re.escape(body)}|{re.escape(lowered)})", f"{re.escape(body)},? (.+)"):
        if found := re.fullmatch(pattern, rewrite):
            added, hedge = [word.strip(_STOPS) for word in found[1].lower().split()], words.lower().split()
            return [word for word in added if word in hedge or word not in _GLUE] == hedge
    return False


def _asking(sentence: str, words: str) -> Json:
    return {"role": "user", "content": _PROMPT.format(words=words, sentence=sentence)}


def _showing(sentence: str, words: str) -> Json:
    lead = f"It is {words} that" if words.endswith("likely") else words.capitalize()
    return {"role": "assistant", "content": f"{lead} {sentence[0].lower()}{sentence[1:]}"}

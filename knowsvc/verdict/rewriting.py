"""Let the model work a hedge into a sentence, and accept the result only if it added that and changed nothing."""

import logging

from knowsvc.engines.base import Engine
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Json
from knowsvc.verdict.draft import answer_of
from knowsvc.verdict.prompts import NO_THINKING, Defuser

logger = logging.getLogger(__name__)

_PROMPT = 'Rewrite this sentence so that it holds the words "{words}". Change nothing else.\n\n{sentence}'
_EXAMPLES = ("The river rises in the eastern hills.", "The mill was built by the monks in 1204.")
# What a hedge may bring with it. No negation is among them.
_GLUE = {"it", "is", "it's", "that", "i", "think", "believe"}
# Inside a sentence, a hedge may follow only these, so that it never parts a name or a number.
_VERBS = {"is", "are", "was", "were", "has", "have", "had", "will", "would", "can"}
_EDGES = ".,;:!"


async def rewritten(engine: Engine, request: Json, sentence: str, words: str) -> str | None:
    turns = [turn for example in _EXAMPLES for turn in (_asking(example, words), _showing(example, words))]
    asking = {name: request[name] for name in ("model", "cache_salt") if name in request} | {
        "messages": [*turns, _asking(Defuser(engine.model.special_tokens).text(sentence), words)],
        "max_tokens": len(engine.model.tokenizer.encode(f"{sentence} {words}", add_special_tokens=False)) + 48,
        "temperature": 0,
        "stop": "\n",
        "chat_template_kwargs": NO_THINKING,
    }
    try:
        reply = await engine.complete(asking)
    except KnowsvcError as error:
        logger.warning("A rewrite failed, so the plain wording stands: %s", error)
        return None
    text = answer_of(reply["choices"][0]["message"].get("content") or "")
    return text if only_adds(sentence, text, words) else None


def only_adds(sentence: str, rewrite: str, words: str) -> bool:
    """Whether `rewrite` is `sentence` with one run of words put in: the hedge, and nothing but glue around it."""
    old, new = sentence.rstrip(_EDGES).split(), rewrite.rstrip(_EDGES).split()
    added, hedge = len(new) - len(old), words.lower().split()
    if added < len(hedge) or not old:
        return False
    for at in (0, *(index + 1 for index, word in enumerate(old) if word in _VERBS), len(old)):
        run, rest = [word.strip(_EDGES).lower() for word in new[at : at + added]], new[:at] + new[at + added :]
        rest[-1] = rest[-1].rstrip(_EDGES)
        same = rest[1:] == old[1:] and rest[0] in (old[0], old[0][0].lower() + old[0][1:])
        if same and [word for word in run if word in hedge or word not in _GLUE] == hedge:
            return True
    return False


def _asking(sentence: str, words: str) -> Json:
    return {"role": "user", "content": _PROMPT.format(words=words, sentence=sentence)}


def _showing(sentence: str, words: str) -> Json:
    lead = f"It is {words} that" if words.endswith("likely") else words.capitalize()
    return {"role": "assistant", "content": f"{lead} {sentence[0].lower()}{sentence[1:]}"}

"""How the model's probability is spread over a classification's options.

It is read from the alternatives of the tokens that the model wrote. Options that start like the chosen one are told
apart where they part from it. Two others that start alike share that start's probability evenly.
"""

import math
from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from types import MappingProxyType

from knowsvc.chat.draft import Token, alternatives, is_logprob, token_text
from knowsvc.signals.base import Evidence, Offer, Signals, Source
from knowsvc.signals.claims import Claim
from knowsvc.tasks.results import chosen_option

_LEAST = 1e-6


class OptionShare(Source):
    """The chosen option's probability, where a grammar allows only the options."""

    name = "options"
    directions = MappingProxyType({"option_log_odds": 1, "option_lead": 1})
    structured = True

    def is_offered(self, offer: Offer) -> bool:
        return offer.main_task.has_options

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        if (chosen := chosen_label(evidence)) is None or not (shares := probabilities(evidence)):
            return {}
        own = min(max(shares.pop(chosen), _LEAST), 1 - _LEAST)
        return {"option_log_odds": math.log(own / (1 - own)), "option_lead": own - max(shares.values(), default=0)}


def chosen_label(evidence: Evidence) -> str | None:
    """The grammar's choice that the answer is. None where it is only the start of one."""
    return next((label for label in evidence.prompt.choices if label.strip() == evidence.draft.answer), None)


def probabilities(evidence: Evidence) -> dict[str, float]:
    """By option, and adding up to 1. It is empty where the reply chooses none, or has no logprobs."""
    draft, options = evidence.draft, list(dict.fromkeys(evidence.layout.options))
    if evidence.prompt.choices:
        own, tokens = chosen_label(evidence), draft.answer_tokens
        # The end token decides between a label and a longer one.
        tokens = draft.tokens[tokens[0].position : tokens[-1].position + 2] if tokens else []
        spellings = {option: [option.strip()] for option in options}
    elif chosen := chosen_option(draft.answer, options):
        shift = draft.answer_offset
        own, tokens = options[chosen.place], draft.tokens_spelling((shift + chosen.start, shift + chosen.end))
        letters = dict(zip(options, ascii_uppercase, strict=False))
        spellings = {option: [option.casefold(), *letters.get(option, "").casefold()] for option in options}
    else:
        return {}
    if own is None or not tokens or not all(is_logprob(token.logprob) for token in tokens):
        return {}
    if evidence.prompt.choices:
        tokens = list(_under_grammar(tokens, options))
    return shares_of(tokens, spellings, own, exact=bool(evidence.prompt.choices))


def shares_of(tokens: Sequence[Token], spellings: dict[str, list[str]], own: str, *, exact: bool) -> dict[str, float]:
    shares = dict.fromkeys(spellings, 0.0)
    for labels, share in _spread(tokens, spellings, own, exact=exact):
        for label in labels:
            shares[label] += share / len(labels)
    total = sum(shares.values())
    return {label: share / total for label, share in shares.items()} if total else {}


def _under_grammar(tokens: Sequence[Token], options: Sequence[str]) -> Iterator[Token]:
    """A logged reply is scored without the grammar. Its tokens get the logprobs that they would have had under it.

    An option that none of the top tokens starts is taken to be as likely as the least of them.
    """
    labels, written = [option.strip() for option in options], ""
    for token in tokens:
        chances = _chances(token)
        allowed = {text for text in chances if text and any(label.startswith(written + text) for label in labels)}
        is_unmasked = written not in labels and len(allowed | {token.text}) < len(chances)
        open_labels = [label[len(written) :] for label in labels if label.startswith(written)]
        written += token.text
        if not is_unmasked:
            yield token
            continue
        seen = allowed | {token.text}
        unseen = sum(not rest.startswith(tuple(seen)) for rest in open_labels)
        total = sum(chances[text] for text in seen) + unseen * min(chances.values())
        top = [{"token": text, "logprob": math.log(chances[text] / total)} for text in allowed - {token.text}]
        yield token._replace(logprob=math.log(chances[token.text] / total), top_logprobs=top)


def _spread(
    tokens: Sequence[Token], spellings: dict[str, list[str]], own: str, *, exact: bool
) -> Iterator[tuple[list[str], float]]:
    """Shares of the probability, each with the options that it may belong to.

    `exact` says that a grammar allows nothing else. What lies outside the top tokens is then the unseen options'.
    """
    written, reach, still = "", 1.0, list(spellings)
    for token in tokens:
        if len(still) < 2:
            break
        chances, unseen = _chances(token), set(still)
        for text, probability in chances.items():
            start = (written + text).lstrip() if exact else (written + text).lstrip().casefold()
            labels = [label for label in still if any(_starts(each, start, exact) for each in spellings[label])]
            # Under a grammar, a token that continues no option is the end token.
            if exact and not (labels and text):
                labels = [label for label in still if spellings[label] == [written.strip()]]
            unseen.difference_update(labels)
            if text == token.text:
                following = labels
            elif labels and (exact or start):
                yield labels, reach * probability
        if exact:
            yield sorted(unseen) or still, reach * max(0.0, 1 - sum(chances.values()))
        written, reach, still = written + token.text, reach * chances[token.text], following
    yield [own], reach


def _starts(spelling: str, start: str, exact: bool) -> bool:
    """In free text a letter is an option's label, and not the start of a word."""
    return spelling == start if not exact and len(start) == 1 and start.isalpha() else spelling.startswith(start)


def _chances(token: Token) -> dict[str, float]:
    """With the token itself, once. An end token's text may be blank in one place and spelt out in the other."""
    top = (each for each in alternatives(token) if each["logprob"] != token.logprob)
    others = {token_text(each): math.exp(each["logprob"]) for each in top}
    return others | {token.text: math.exp(token.logprob or 0)}

"""How the model's probability is spread over a classification's options."""

import math
from string import ascii_uppercase
from types import MappingProxyType

from knowsvc.chat.draft import is_logprob
from knowsvc.signals.base import Offer, Signals
from knowsvc.signals.options import shares_of
from knowsvc.word_rules.signals.base import Claim, Evidence, Source
from knowsvc.word_rules.signals.states import HiddenStates
from knowsvc.word_rules.text.options import chosen_option

_LEAST = 1e-6


class OptionShare(Source):
    """The chosen option's probability, where a grammar allows only the options."""

    name = "options"
    directions = MappingProxyType({"option_log_odds": 1, "option_lead": 1})
    structured = True

    def is_offered(self, offer: Offer) -> bool:
        return offer.task == "choice"

    def read_words(self, claim: Claim) -> Signals:
        evidence = claim.evidence
        if (chosen := chosen_label(evidence)) is None or not (shares := probabilities(evidence)):
            return {}
        own = min(max(shares.pop(chosen), _LEAST), 1 - _LEAST)
        return {"option_log_odds": math.log(own / (1 - own)), "option_lead": own - max(shares.values(), default=0)}


class OptionState(HiddenStates):
    """A probe on the states of such an answer."""

    name = "option_probe"
    signal = "option_probe"
    directions = MappingProxyType({signal: 1})
    pools = ("prompt", "claim")
    structured = True

    def is_offered(self, offer: Offer) -> bool:
        return offer.has_states and offer.task == "choice"

    def probe_name(self, task: str) -> str:
        return f"{task}/grammar"


def chosen_label(evidence: Evidence) -> str | None:
    """The grammar's choice that the answer is. None where it is only the start of one."""
    return next((label for label in evidence.prompt.choices if label.strip() == evidence.draft.answer), None)


def probabilities(evidence: Evidence) -> dict[str, float]:
    """By option, and adding up to 1. It is empty where the reply chooses none, or has no logprobs."""
    draft, options = evidence.draft, list(dict.fromkeys(evidence.prompt.options))
    if evidence.prompt.choices:
        own, tokens = chosen_label(evidence), draft.answer_tokens
        # The end token decides between a label and a longer one.
        tokens = draft.tokens[tokens[0].position : tokens[-1].position + 2] if tokens else []
        spellings = {option: [option.strip()] for option in options}
    elif chosen := chosen_option(draft.answer, options):
        own, tokens = options[chosen.index], evidence.tokens_at([(chosen.start, chosen.end)])
        letters = dict(zip(options, ascii_uppercase, strict=False))
        spellings = {option: [option.casefold(), *letters.get(option, "").casefold()] for option in options}
    else:
        return {}
    if own is None or not tokens or not all(is_logprob(token.logprob) for token in tokens):
        return {}
    return shares_of(tokens, spellings, own, exact=bool(evidence.prompt.choices))

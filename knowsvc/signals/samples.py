"""How far further samples of the answer make the same claim."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean
from types import MappingProxyType

from knowsvc.chat.draft import answer_of
from knowsvc.chat.request import last_question
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import SAMPLES
from knowsvc.signals.base import Claim, Offer, PassContext, PassResult, Signals, Source
from knowsvc.text.novelty import claim_of

logger = logging.getLogger(__name__)

SAMPLING = {"temperature": 0.7, "top_p": 1.0, "top_k": 50, "seed": 0}
_NOT_FOR_SAMPLES = {"stream", "stream_options", "logprobs", "top_logprobs", "prompt_logprobs", "echo"}


class Samples(Source):
    name = "samples"
    directions = MappingProxyType({"agreement": 1, "lead_agreement": 1})
    optional = True

    def is_offered(self, offer: Offer) -> bool:
        return bool(offer.options.samples)

    async def beside(self, context: PassContext) -> PassResult:
        body = {name: value for name, value in context.request.body.items() if name not in _NOT_FOR_SAMPLES}
        # The caller's own choices take the seeds from `seed` on, and a sample must not repeat one.
        seed = {"seed": (body["seed"] + 1024) % 2**63} if "seed" in body else {}
        try:
            reply = await context.complete(body | SAMPLING | seed | {"n": SAMPLES})
        except KnowsvcError as error:
            if error.status >= 500:
                logger.error("The extra samples failed: %s", error.for_logs())
            return PassResult(failure="samples_failed")
        return PassResult([answer_of(choice["message"].get("content") or "") for choice in reply["choices"]])

    def read(self, claim: Claim) -> Signals:
        evidence = claim.evidence
        text = evidence.draft.answer if claim.is_whole else claim.text
        return agreement_signals(text, evidence.passes[self.name].value, last_question(evidence.prompt.messages))


def agreement_signals(answer: str, samples: Sequence[str], question: str) -> Signals:
    """The agreement in all their new words, and in the answer's first two."""
    ours, theirs = claim_of(answer, question), [_claim_set(sample, question) for sample in samples]
    return {
        "agreement": fmean(2 * len(other & set(ours)) / (len(other) + len(set(ours))) for other in theirs),
        "lead_agreement": fmean(word in other for other in theirs for word in ours[:2]),
    }


# Each sentence of a long answer is held against the same samples.
@lru_cache(maxsize=8)
def _claim_set(text: str, question: str) -> frozenset[str]:
    return frozenset(claim_of(text, question))

"""How far further samples of the answer make the same claim."""

import logging
from statistics import fmean
from types import MappingProxyType

from knowsvc.chat.draft import answer_of
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import SAMPLES
from knowsvc.signals.base import Evidence, Offer, PassContext, PassResult, Signals, Source
from knowsvc.signals.claims import Claim
from knowsvc.text.words import words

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

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        """How much of the claim's new words the samples have: of all of them, and of the two longest."""
        if self.name not in evidence.passes:
            return {}
        said = words(evidence.draft.spelled[slice(*claim.result)] if claim.result else claim.statement)
        new = [word for word in said if word not in evidence.asked] or said or [""]
        longest = sorted(new, key=len, reverse=True)[:2]
        samples = evidence.once(_words_of_samples)
        shares = [sum(len(word) for word in new if word in sample) / max(1, sum(map(len, new))) for sample in samples]
        return {
            "agreement": fmean(shares),
            "lead_agreement": fmean(word in sample for sample in samples for word in longest),
        }


def _words_of_samples(evidence: Evidence) -> list[set[str]]:
    return [set(words(sample)) for sample in evidence.passes[Samples.name].value]

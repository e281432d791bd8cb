"""The sources whose passes every calibration shares, as the word rules read them."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

from knowsvc.chat.request import last_question
from knowsvc.signals import meta, samples, stated
from knowsvc.signals.base import Signals
from knowsvc.word_rules.signals.base import Claim, Source
from knowsvc.word_rules.text.novelty import claim_of


class MetaPass(meta.MetaPass, Source):
    def read_words(self, claim: Claim) -> Signals:
        evidence = claim.evidence
        return meta.signals_of(evidence.passes.get(self.name), evidence.task, evidence.prompt)


class StatedConfidence(stated.StatedConfidence, Source):
    def read_words(self, claim: Claim) -> Signals:
        return stated.signals_of(claim.evidence.draft)


class Samples(samples.Samples, Source):
    def read_words(self, claim: Claim) -> Signals:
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

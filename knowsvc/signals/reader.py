"""The reader: an entailment model judges each claim against the few sentences of the sources that bear on it."""

import logging
from collections.abc import Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from knowsvc.common import telemetry
from knowsvc.common.threads import off_the_loop
from knowsvc.engines.encoders import Encoders
from knowsvc.errors import EngineError
from knowsvc.protocol import Json, Problem, Support
from knowsvc.signals import excerpts
from knowsvc.signals.base import MOST_READ, Evidence, Offer, PassContext, PassResult, Signals, Source
from knowsvc.signals.claims import Claim

logger = logging.getLogger(__name__)

_LONGEST_QUESTION = 300
# A claim of no more words, such as "Yes." or "30 days", says nothing without its question.
_BARE_WORDS = 4
_BARE_CHARACTERS = 40


class Reading(NamedTuple):
    """What the reader made of one claim."""

    # The logprobs that the excerpt bears it out, does not say, and says otherwise.
    entailed: float
    neutral: float
    contradicted: float
    # The cosine between the claim and its nearest sentence, and that between this sentence and the question.
    nearness: float
    relevance: float
    # That sentence's place, as `Support` has it.
    place: Json | None

    @property
    def support(self) -> Support | None:
        is_borne_out = self.entailed > max(self.neutral, self.contradicted)
        return Support(**self.place) if self.place and is_borne_out else None

    @property
    def problem(self) -> Problem:
        if self.contradicted > max(self.entailed, self.neutral):
            return "contradicted"
        return "unsupported" if self.neutral > self.entailed else "uncertain"


class Reader(Source):
    """Its result has a `Reading` for each claim, or None where that is not held against sources."""

    name = "reader"
    directions = MappingProxyType(
        {
            "reader_log_odds": 1,
            "reader_entailment": 1,
            "reader_contradiction": -1,
            "reader_probability": 1,
            "reader_nearness": 0,
            "reader_relevance": 1,
        }
    )
    optional = needs_no_model = True
    structured = None

    def is_offered(self, offer: Offer) -> bool:
        task = offer.main_task
        has_sources = task.reads_sources or (offer.has_passages and task.has_result and not task.is_structured)
        return has_sources and offer.reader is not None and offer.options.check is not False

    async def after(self, context: PassContext, evidence: Evidence) -> PassResult:
        return await run(context.encoders, evidence)

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        if (reading := reading_of(claim, evidence)) is None:
            return {}
        entailed, neutral, contradicted = reading.entailed, reading.neutral, reading.contradicted
        return {
            "reader_log_odds": entailed - contradicted,
            "reader_entailment": entailed - float(np.logaddexp(neutral, contradicted)),
            "reader_contradiction": contradicted - float(np.logaddexp(neutral, entailed)),
            "reader_probability": float(np.exp(entailed) - np.exp(contradicted)),
            "reader_nearness": reading.nearness,
            # Only the answer has to be about the question.
            "reader_relevance": reading.relevance - 1 if claim.is_answer else 0.0,
        }


def reading_of(claim: Claim, evidence: Evidence) -> Reading | None:
    value = evidence.value_of(Reader.name, claim)
    return Reading(*value) if value else None


async def run(encoders: Encoders, evidence: Evidence) -> PassResult:
    """A failure here never costs the caller the answer."""
    claims = [claim for claim in evidence.claims[:MOST_READ] if claim.task.reads_sources and claim.statement]
    try:
        readings = dict(zip(claims, await _read(encoders, evidence, claims), strict=True)) if claims else {}
    except EngineError as error:
        telemetry.reader_failures.inc()
        logger.debug("The reader failed: %s", error)
        return PassResult(failure="reader_failed")
    return PassResult([readings.get(claim) for claim in evidence.claims[:MOST_READ]])


async def _read(encoders: Encoders, evidence: Evidence, claims: Sequence[Claim]) -> list[Reading]:
    question = "" if evidence.task.has_leaves else evidence.layout.question[-_LONGEST_QUESTION:]
    statements = [claim.statement for claim in claims]
    size = sum(len(passage.text) for passage in evidence.sources)
    sentences = await off_the_loop(size, excerpts.candidates, evidence.sources, [question, *statements])
    vectors = await encoders.embed([question, *statements, *(sentence.text for sentence in sentences)])
    found = await off_the_loop(size, excerpts.choose, sentences, question, statements, vectors)
    pairs = [pair_of(claim, excerpt.text, question) for claim, excerpt in zip(claims, found, strict=True)]
    logprobs = log_softmax(await encoders.entail(pairs), axis=1).tolist()
    readings = []
    for (entailed, neutral, contradicted), excerpt in zip(logprobs, found, strict=True):
        readings.append(Reading(entailed, neutral, contradicted, excerpt.nearness, excerpt.relevance, excerpt.place))
    return readings


def pair_of(claim: Claim, excerpt: str, question: str) -> tuple[str, str]:
    """The premise and the hypothesis."""
    is_bare = len(claim.statement.split()) <= _BARE_WORDS and len(claim.statement) <= _BARE_CHARACTERS
    if claim.is_answer and is_bare:
        return excerpt, f"{question} {claim.statement}"
    return f"{excerpt}\n{question}".strip(), claim.statement

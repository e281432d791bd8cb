"""The reader: an entailment model judges each claim against the few sentences of the sources that bear on it."""

import logging
from collections.abc import Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from knowsvc.common import telemetry
from knowsvc.common.threads import off_the_loop
from knowsvc.engines.encoders import Encoders, Pair
from knowsvc.errors import EngineError
from knowsvc.protocol import Json, Problem, Support
from knowsvc.signals import excerpts
from knowsvc.signals.base import MOST_READ, Evidence, Offer, PassContext, PassResult, Signals, Source
from knowsvc.signals.claims import Claim, in_words
from knowsvc.signals.places import without_instructions

logger = logging.getLogger(__name__)

_LONGEST_QUESTION = 300
_LONGEST_STATEMENT = 1000
_LONGEST_CONTEXT = 150
# A claim of no more words, such as "Yes." or "30 days", says nothing without its question.
_BARE_WORDS = 4
_BARE_CHARACTERS = 40
# Below these log-odds of entailment, a third of the written claims are right.
_NOT_BORNE_OUT = -4
# The signal that a sentence's log-odds never exceed, in most heads.
CEILING = "reader_ceiling"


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
    def contradiction(self) -> float:
        """As log-odds."""
        return self.contradicted - float(np.logaddexp(self.neutral, self.entailed))

    @property
    def support(self) -> Support | None:
        is_borne_out = self.entailed > max(self.neutral, self.contradicted)
        return Support(**self.place) if self.place and is_borne_out else None

    @property
    def problem(self) -> Problem:
        if self.contradicted > max(self.entailed, self.neutral):
            return "contradicted"
        return "unsupported" if self.neutral > self.entailed else "uncertain"


class Excerpted(NamedTuple):
    """What the reader is given for a claim, and the excerpt in it."""

    pair: Pair
    excerpt: excerpts.Excerpt


class Reader(Source):
    """Its result has a `Reading` for each claim, or None where that is not held against sources."""

    name = "reader"
    directions = MappingProxyType(
        {
            "reader_log_odds": 1,
            "reader_entailment": 1,
            "reader_contradiction": -1,
            "reader_probability": 1,
            CEILING: 1,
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

    def runs_unread(self, offer: Offer) -> bool:
        """A sentence's `support` and an argument's ceiling come from it. A field needs it only for its head."""
        return not offer.main_task.has_leaves or offer.options.calls == "judge" or bool(offer.options.check)

    async def after(self, context: PassContext, evidence: Evidence) -> PassResult:
        return await run(context.encoders, evidence)

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        """An argument's reading goes into its ceiling, since the heads that know about calls read no reader."""
        if claim.tool or (reading := reading_of(claim, evidence)) is None:
            return {}
        entailed, neutral, contradicted = reading.entailed, reading.neutral, reading.contradicted
        entailment = entailed - float(np.logaddexp(neutral, contradicted))
        margin = entailment - _NOT_BORNE_OUT
        return {
            "reader_log_odds": entailed - contradicted,
            "reader_entailment": entailment,
            "reader_contradiction": reading.contradiction,
            "reader_probability": float(np.exp(entailed) - np.exp(contradicted)),
            CEILING: max(margin, margin / 2),
            "reader_nearness": reading.nearness,
            # Only the answer has to be about the question.
            "reader_relevance": reading.relevance - 1 if claim.is_answer else 0.0,
        }


def reading_of(claim: Claim, evidence: Evidence) -> Reading | None:
    value = evidence.value_of(Reader.name, claim)
    return Reading(*value) if value else None


async def run(encoders: Encoders, evidence: Evidence) -> PassResult:
    """A failure here never costs the caller the answer."""
    claims = claims_to_read(evidence)
    try:
        found = await excerpts_for(encoders, evidence, claims)
        logits = await encoders.entail([each.pair for each in found]) if found else np.empty((0, 3))
    except EngineError as error:
        telemetry.reader_failures.inc()
        logger.debug("The reader failed: %s", error)
        return PassResult(failure="reader_failed")
    readings = {}
    for claim, (_, excerpt), row in zip(claims, found, logits, strict=True):
        entailed, neutral, contradicted = log_softmax(row).tolist()
        readings[claim] = Reading(entailed, neutral, contradicted, excerpt.nearness, excerpt.relevance, excerpt.place)
    return PassResult([readings.get(claim) for claim in evidence.claims[:MOST_READ]])


def claims_to_read(evidence: Evidence) -> list[Claim]:
    return [claim for claim in evidence.claims[:MOST_READ] if claim.task.reads_sources and claim.statement]


async def excerpts_for(encoders: Encoders, evidence: Evidence, claims: Sequence[Claim]) -> list[Excerpted]:
    if not claims:
        return []
    question = _question_of(evidence)
    statements = [claim.statement[:_LONGEST_STATEMENT] for claim in claims]
    size = sum(len(passage.text) for passage in evidence.sources)
    sources = evidence.sources
    if evidence.task.has_leaves:
        sources = await off_the_loop(size, without_instructions, evidence, claims)
    sentences = await off_the_loop(size, excerpts.candidates, sources, [question, *statements])
    vectors = await encoders.embed([question, *statements, *(sentence.text for sentence in sentences)])
    found = await off_the_loop(size, excerpts.choose, sentences, question, statements, vectors)
    return [Excerpted(_pair(claim, each.text, question), each) for claim, each in zip(claims, found, strict=True)]


def _question_of(evidence: Evidence) -> str:
    """A short question may follow on from the user's turn before it, so the end of that comes first."""
    if evidence.task.has_leaves:
        return ""
    prompt, question = evidence.prompt, evidence.layout.question[-_LONGEST_QUESTION:]
    turns = [text for message, text in zip(prompt.messages, prompt.texts, strict=True) if message["role"] == "user"]
    if len(turns) < 2 or len(question) > _LONGEST_CONTEXT:
        return question
    before = turns[-2][-_LONGEST_CONTEXT:].strip().rpartition("\n")[2]
    return f"{before} {question}"


def _pair(claim: Claim, excerpt: str, question: str) -> Pair:
    statement = claim.statement[:_LONGEST_STATEMENT]
    is_bare = len(statement.split()) <= _BARE_WORDS and len(statement) <= _BARE_CHARACTERS
    if claim.is_answer and is_bare:
        return excerpt, f"{question} {statement}"
    # An argument's name alone does not say which of two orders is meant, and its tool's name does.
    if claim.leaf and claim.tool:
        return f"{excerpt}\nWhat is the {in_words(claim.leaf.key)} for {in_words(claim.tool)}?", statement
    # The reader takes a claim for an answer to the question, and then denies even a side remark that is a quotation.
    if not claim.is_answer and statement in excerpt:
        return excerpt, statement
    return f"{excerpt}\n{question}".strip(), statement

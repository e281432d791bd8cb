"""From evidence to a verdict. Nothing here runs a model, so a recording can be judged again."""

from collections.abc import Iterable

from knowsvc.core.policy import Policy
from knowsvc.protocol import Knowledge, Reason, Sentence
from knowsvc.signals import stated
from knowsvc.signals.base import Claim, Evidence, Signals, Source, Unscorable
from knowsvc.text.refusals import declines
from knowsvc.text.sentences import split


def judge(evidence: Evidence, policy: Policy) -> Knowledge:
    whole = _whole(evidence, policy)
    return (
        whole.model_copy(update={"sentences": _sentences(evidence, policy, whole)})
        if policy.options.sentences
        else whole
    )


def judge_early(evidence: Evidence, policy: Policy) -> Knowledge | None:
    """The verdict before there is an answer, unless a pass has failed."""
    return None if _failure(evidence) else policy.judge(_before_answer(evidence, policy))


def _whole(evidence: Evidence, policy: Policy) -> Knowledge:
    draft = evidence.draft
    if draft.calls:
        return policy.judge({}, "tool_call")
    if draft.is_empty:
        return policy.judge(_before_answer(evidence, policy), "empty_answer")
    signals, unscorable = _read(policy.sources, Claim(evidence, draft.answer, draft.answer_tokens, policy.probes))
    return policy.judge(signals, _failure(evidence) or ("model_declined" if declines(draft.answer) else unscorable))


def _sentences(evidence: Evidence, policy: Policy, whole: Knowledge) -> list[Sentence]:
    """Each is judged as if it were the whole answer, unless the model has stated its confidence."""
    draft = evidence.draft
    spans = [(start, end) for start, end, _ in split(draft.content, draft.start)] if draft.answer else []
    texts = [draft.content[start:end] for start, end in spans]
    confidences: list[float | None]
    if whole.confidence is None or whole.reason == "model_declined":
        confidences = [whole.confidence] * len(spans)
    elif draft.stated and stated.SIGNAL in whole.signals:
        confidences = [draft.stated.confidence_of(*span) for span in spans]
    else:
        parts = zip(texts, draft.tokens_of(texts), strict=True)
        claims = (Claim(evidence, text, tokens, policy.probes) for text, tokens in parts)
        confidences = [policy.judge(*_read(policy.sources, claim)).confidence for claim in claims]
    return [
        Sentence(text=text, start=start, end=end, confidence=confidence)
        for text, (start, end), confidence in zip(texts, spans, confidences, strict=True)
    ]


def _before_answer(evidence: Evidence, policy: Policy) -> Signals:
    return _read((source for source in policy.sources if not source.reads_answer), Claim(evidence, "", []))[0]


def _read(sources: Iterable[Source], claim: Claim) -> tuple[Signals, Reason | None]:
    """The signals of every source whose pass did not fail, and the first reason that one gives to fail closed."""
    signals: Signals = {}
    reason = None
    for source in sources:
        if (result := claim.evidence.passes.get(source.name)) is None or not result.failure:
            try:
                signals |= source.read(claim)
            except Unscorable as error:
                reason = reason or error.reason
    return signals, reason


def _failure(evidence: Evidence) -> Reason | None:
    return next((result.failure for result in evidence.passes.values() if result.failure), None)

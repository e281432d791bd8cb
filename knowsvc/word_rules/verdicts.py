"""The way from evidence to a verdict, by the word rules."""

from pathlib import Path

from knowsvc import tasks
from knowsvc.calibration.policy import Policy, Rules
from knowsvc.calibration.prior import HEADS
from knowsvc.claims.parts import Part
from knowsvc.protocol import Knowledge, Reason, Sentence, Support, TaskName
from knowsvc.signals import base, stated
from knowsvc.signals.base import Signals
from knowsvc.tasks import Layout
from knowsvc.text.words import Span
from knowsvc.word_rules import structured
from knowsvc.word_rules.outlining import outlined
from knowsvc.word_rules.signals import SOURCES
from knowsvc.word_rules.signals.base import Claim, Evidence, read
from knowsvc.word_rules.signals.tokens import mean_logprob
from knowsvc.word_rules.tasks import Prompt, detect
from knowsvc.word_rules.text.markup import plain

__all__ = ["RULES", "explained", "judge", "laid_out", "parts", "plain"]

RULES = Rules(SOURCES, list(HEADS.validate_json(Path(__file__).with_name("prior.json").read_bytes()).values()))


def judge(given: base.Evidence, policy: Policy) -> Knowledge:
    evidence, policy = _read(given, policy)
    whole = _whole(evidence, policy)
    if whole.task == "choice" and not evidence.draft.calls:
        whole = structured.with_options(evidence, whole)
    return _with_sentences(evidence, policy, whole) if policy.options.sentences else whole


def explained(given: base.Evidence, policy: Policy, whole: Knowledge) -> Knowledge:
    return _with_sentences(*_read(given, policy), whole)


def parts(given: base.Evidence, policy: Policy) -> list[Part]:
    return list(_read(given, policy)[0].outline.parts)


def laid_out(given: tasks.Prompt, named: TaskName | None) -> tuple[tasks.Prompt, Layout]:
    """The prompt keeps what has been read of it, for all of the request's choices."""
    prompt = Prompt.read(given)
    return prompt, Layout(named or detect(prompt))


def _as_words(given: base.Evidence) -> Evidence:
    return Evidence(Prompt.read(given.prompt), given.task, given.draft, given.passes)


def _read(given: base.Evidence, policy: Policy) -> tuple[Evidence, Policy]:
    evidence, policy = _as_words(given), policy.of(given.prompt, given.draft)
    if policy.probes and not evidence.has_states:
        policy = policy.without_states
    if policy.task == "fields":
        return evidence, policy
    return outlined(evidence, policy.probes, always_scores=policy.always_scores), policy


def _whole(evidence: Evidence, policy: Policy) -> Knowledge:
    draft = evidence.draft
    if draft.calls and policy.options.calls == "deliver":
        return policy.judge({}, "tool_call")
    if policy.task == "fields":
        return structured.on_fields(evidence, policy, _failure(evidence, policy))
    if draft.is_empty:
        return policy.judge(_before_answer(evidence, policy), "empty_answer")
    if policy.is_structured:
        return structured.on_label(evidence, policy, _failure(evidence, policy))
    if fault := structured.fault(evidence):
        return policy.judge(_before_answer(evidence, policy), fault)
    outline = evidence.outline
    if not policy.always_scores and (outline.kind == "no_claim" or policy.options.task == "chat"):
        return policy.judge(_before_answer(evidence, policy), "no_claim")
    reason = _failure(evidence, policy) or ("model_declined" if outline.kind == "declines" else None)
    # A head that knows no tasks was fitted on whole answers.
    claims = evidence.claims if policy.head and policy.head.tasks else evidence.claims[:1]
    scored = (_scored(Claim(evidence, spans, probes=policy.probes), policy) for spans in claims)
    each = (policy.judge(signals, reason or unscorable, outline.traits) for signals, unscorable in scored)
    return min(each, key=lambda verdict: verdict.confidence or 0)


def _with_sentences(evidence: Evidence, policy: Policy, whole: Knowledge) -> Knowledge:
    """A verdict on fields has those instead."""
    if whole.sentences is not None or whole.fields is not None:
        return whole
    deciding = {span for spans in evidence.claims for span in spans} if whole.confidence is not None else set()
    sentences = [_sentence(part, evidence, policy, whole, deciding) for part in evidence.outline.parts]
    return whole.model_copy(update={"sentences": sentences})


def _sentence(part: Part, evidence: Evidence, policy: Policy, whole: Knowledge, deciding: set[Span]) -> Sentence:
    """A claim is judged as if it were the whole answer, unless the model has stated its confidence."""
    draft, span = evidence.draft, (part.start, part.end)
    start, end = draft.start + part.start, draft.start + part.end
    place = Sentence(text=draft.content[start:end], start=start, end=end, kind=part.kind, confidence=None)
    if part.kind != "claim":
        return place
    if whole.confidence is None or whole.reason == "model_declined" or policy.is_structured:
        confidence = whole.confidence
    elif draft.stated and stated.SIGNAL in whole.signals:
        confidence = draft.stated.confidence_of(start, end)
    else:
        confidence = policy.judge(*_scored(Claim(evidence, [span], False, policy.probes), policy)).confidence
        if whole.task == "grounded" and span not in deciding:
            # A further sentence that the passages support need not answer the question.
            confidence = max(confidence or 0, whole.confidence)
    support = None
    if whole.task == "grounded" and (found := evidence.support[span].span):
        passage = found.passage
        offsets = {"start": passage.start + found.start, "end": passage.start + found.end}
        support = Support(message=passage.message, document=passage.document, **offsets)
    return place.model_copy(update={"confidence": confidence, "support": support})


def _scored(claim: Claim, policy: Policy) -> tuple[Signals, Reason | None]:
    """`mean_logprob` is the baseline that every verdict after the answer shows, whatever its head reads."""
    signals, reason = read(policy.sources, claim)
    tokens = claim.evidence.draft.answer_tokens if claim.is_whole else claim.tokens
    return (mean_logprob(tokens) if policy.options.decide == "after" else {}) | signals, reason


def _before_answer(evidence: Evidence, policy: Policy) -> Signals:
    return read((source for source in policy.sources if not source.reads_answer), Claim(evidence))[0]


def _failure(evidence: Evidence, policy: Policy) -> Reason | None:
    if evidence.draft.prompt_truncated:
        return "prompt_truncated"
    results = (evidence.passes.get(source.name) for source in policy.sources if _relies_on(policy, source))
    return next((result.failure for result in results if result and result.failure), None)


def _relies_on(policy: Policy, source: base.Source) -> bool:
    """Whether the verdict fails closed with this source's pass."""
    return not source.on_demand or bool(policy.head and source.name in policy.head.sources)

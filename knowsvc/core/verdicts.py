"""From evidence to a verdict. Nothing here runs a model, so a recording can be judged again."""

from collections.abc import Callable

from knowsvc.claims.parts import Part
from knowsvc.common import threads
from knowsvc.core import structured
from knowsvc.core.policy import Policy
from knowsvc.protocol import Knowledge, Reason, Sentence, Support
from knowsvc.signals import stated
from knowsvc.signals.base import Claim, Evidence, Signals, read
from knowsvc.signals.tokens import mean_logprob
from knowsvc.text.words import Span


def judge(evidence: Evidence, policy: Policy) -> Knowledge:
    policy = _for_answer(evidence, policy)
    evidence = as_outlined_for(evidence, policy)
    whole = _whole(evidence, policy)
    if whole.task == "choice" and not evidence.draft.calls:
        whole = structured.with_options(evidence, whole)
    return _with_sentences(evidence, policy, whole) if policy.options.sentences else whole


async def off_the_loop(work: Callable[..., Knowledge], evidence: Evidence, *arguments: object) -> Knowledge:
    """`judge` or `explained`, in a thread where the texts are long enough to keep other requests waiting."""
    prompt = evidence.prompt
    asked = threads.size_of(prompt.messages, prompt.documents, prompt.choices, prompt.schema, prompt.functions)
    return await threads.off_the_loop(max(asked, evidence.draft.size), work, evidence, *arguments)


def explained(evidence: Evidence, policy: Policy, whole: Knowledge) -> Knowledge:
    """The verdict with each of its sentences, whether or not the request asked for them."""
    policy = _for_answer(evidence, policy)
    return _with_sentences(as_outlined_for(evidence, policy), policy, whole)


def as_outlined_for(evidence: Evidence, policy: Policy) -> Evidence:
    """The evidence with the outline that this policy's calibration was fitted with."""
    if not policy.by_word_rules or policy.task == "fields":
        return evidence
    from knowsvc.word_rules.outlining import outlined

    return outlined(evidence, policy.probes, always_scores=policy.always_scores)


def judge_early(evidence: Evidence, policy: Policy) -> Knowledge | None:
    """The verdict before there is an answer, unless a pass has failed."""
    return None if _failure(evidence, policy) else policy.judge(_before_answer(evidence, policy))


def _for_answer(evidence: Evidence, policy: Policy) -> Policy:
    policy = policy.of(evidence.prompt, evidence.draft)
    return policy.without_states if policy.without_states and not evidence.has_states else policy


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
    results = (evidence.passes.get(source.name) for source in policy.sources if policy.relies_on(source))
    return next((result.failure for result in results if result and result.failure), None)

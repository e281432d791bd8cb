"""From evidence to a verdict. Nothing here runs a model, so a recording can be judged again."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from knowsvc.calibration.policy import Policy
from knowsvc.chat.leaves import Malformed, json_leaves
from knowsvc.claims.parts import Part
from knowsvc.common import threads
from knowsvc.core import stored_rules
from knowsvc.protocol import JsonField, Knowledge, Option, Problem, Reason, Sentence, Support
from knowsvc.signals import leaves, meta, options, places, stated
from knowsvc.signals.base import Evidence, Signals, Unscorable, read
from knowsvc.signals.claims import Claim
from knowsvc.signals.meta import MetaPass
from knowsvc.signals.reader import reading_of
from knowsvc.signals.samples import Samples
from knowsvc.signals.tokens import mean_logprob
from knowsvc.tasks import is_chat

_T = TypeVar("_T")
# Beside the signals of a reply's weakest claim: how many claims it has, and that a pass failed and was done without.
# Why it failed is then a signal too, under the name of that reason.
CLAIM_COUNT, PASS_FAILED = "claims", "pass_failed"


class _Judged(NamedTuple):
    """A verdict, and the confidence of each claim if it came to that."""

    whole: Knowledge
    claims: dict[Claim, float]


def judge(evidence: Evidence, policy: Policy) -> Knowledge:
    if policy.by_word_rules:
        return stored_rules.load().judge(evidence, policy)
    policy = policy.of(evidence.prompt, evidence.draft)
    judged = _judged(evidence, policy)
    whole = judged.whole
    if whole.reason == "tool_call":
        return (
            whole.model_copy(update={"sentences": _sentences(evidence, judged)}) if policy.options.sentences else whole
        )
    if evidence.task.has_leaves:
        return whole.model_copy(update={"fields": _fields(evidence, judged)})
    if evidence.task.has_options and not is_chat(whole.task):
        whole = whole.model_copy(update={"options": _options(evidence)})
    if policy.options.sentences:
        whole = whole.model_copy(update={"sentences": _sentences(evidence, judged)})
    return whole


async def off_the_loop(work: Callable[..., _T], evidence: Evidence, *arguments: object) -> _T:
    """Work such as `judge`, in a thread where the texts are long enough to keep other requests waiting."""
    prompt = evidence.prompt
    asked = threads.size_of(prompt.messages, prompt.documents, prompt.choices, prompt.schema, prompt.functions)
    return await threads.off_the_loop(max(asked, evidence.draft.size), work, evidence, *arguments)


def explained(evidence: Evidence, policy: Policy, whole: Knowledge) -> Knowledge:
    """The verdict with each of its sentences, whether or not the request asked for them."""
    if policy.by_word_rules:
        return stored_rules.load().explained(evidence, policy, whole)
    if whole.sentences is not None or whole.fields is not None:
        return whole
    return whole.model_copy(update={"sentences": sentences(evidence, policy)})


def sentences(evidence: Evidence, policy: Policy) -> list[Sentence]:
    """One for each part of the outline. The policy must not go by the word rules."""
    return _sentences(evidence, _judged(evidence, policy.of(evidence.prompt, evidence.draft)))


def signals_of(claim: Claim, evidence: Evidence, policy: Policy) -> Signals:
    """What a verdict on this claim alone would show."""
    draft = evidence.draft
    return read(policy.sources, claim, evidence) | mean_logprob(draft, [draft.positions(*claim.span)])


def parts(evidence: Evidence, policy: Policy) -> Sequence[Part]:
    """The answer's parts, as this policy's calibration sees them."""
    return stored_rules.load().parts(evidence, policy) if policy.by_word_rules else evidence.outline.parts


def judge_early(evidence: Evidence, policy: Policy) -> Knowledge | None:
    """The verdict before there is an answer, unless the meta pass has failed."""
    return None if _failure(evidence, policy) else policy.judge(_before_answer(evidence))


def unscored_reason(evidence: Evidence, policy: Policy) -> Reason | None:
    """Why none of the answer's claims is read, if none is. No further pass is then run on them."""
    draft = evidence.draft
    if draft.calls and policy.options.calls == "deliver":
        return "tool_call"
    if draft.is_empty and not evidence.task.has_leaves:
        return "empty_answer"
    if fault := _fault(evidence):
        return fault
    if policy.is_structured:
        return None
    if not policy.always_scores and (evidence.outline.kind == "no_claim" or is_chat(policy.options.task)):
        return "no_claim"
    return "model_declined" if evidence.outline.kind == "declines" else None


def _judged(evidence: Evidence, policy: Policy) -> _Judged:
    draft, traits = evidence.draft, evidence.given_outline.traits if evidence.given_outline else ()
    reason = unscored_reason(evidence, policy)
    if reason == "tool_call":
        return _Judged(policy.judge({}, reason), {})
    if reason in ("empty_answer", "no_claim"):
        return _Judged(policy.judge(_before_answer(evidence), reason), {})
    shown = _before_answer(evidence) | _baseline(evidence, policy)
    if reason := _failure(evidence, policy) or reason:
        return _Judged(policy.judge(shown, reason, traits), {})
    if policy.options.decide == "early":
        whole = policy.judge(shown, None, traits)
        return _Judged(whole, dict.fromkeys(evidence.claims, whole.confidence or 0))
    try:
        each = [read(policy.sources, claim, evidence) for claim in evidence.claims]
        weighed = policy.weigh([(claim.task, signals) for claim, signals in zip(evidence.claims, each, strict=True)])
    except Unscorable as error:
        return _Judged(policy.judge(shown, error.reason, traits), {})
    except KeyError:
        failures = _pass_failures(evidence)
        return _Judged(policy.judge(shown, failures[0] if failures else "logprobs_unavailable", traits), {})
    if each:
        shown |= each[weighed.claims.index(min(weighed.claims))]
    shown[CLAIM_COUNT] = len(each)
    if failures := _pass_failures(evidence):
        shown |= dict.fromkeys([PASS_FAILED, *failures], 1.0)
    whole = policy.verdict(weighed.weighing, weighed.confidence, shown, None, traits)
    if draft.stated and stated.SIGNAL in shown:
        own = {claim: _stated(evidence, claim) for claim in evidence.claims}
        return _Judged(whole, {claim: value for claim, value in own.items() if value is not None})
    return _Judged(whole, dict(zip(evidence.claims, weighed.claims, strict=True)))


def _fault(evidence: Evidence) -> Reason | None:
    """Why JSON, a call or a label fails closed. JSON does, whichever task its request has named."""
    try:
        if evidence.task.has_leaves:
            _ = evidence.leaves
        elif evidence.prompt.schema is not None:
            json_leaves(evidence.draft, evidence.prompt.schema)
    except Malformed as error:
        return error.reason
    is_label = evidence.task.is_structured and evidence.task.has_options
    return "incomplete" if is_label and options.chosen_label(evidence) is None else None


def _failure(evidence: Evidence, policy: Policy) -> Reason | None:
    """Why the verdict fails closed. For any other pass that fails, a head that does without it serves."""
    if evidence.draft.prompt_truncated:
        return "prompt_truncated"
    needed = MetaPass.name if policy.options.decide == "early" else Samples.name
    result = evidence.passes.get(needed)
    return result.failure if result else None


def _pass_failures(evidence: Evidence) -> list[Reason]:
    return [result.failure for result in evidence.passes.values() if result.failure]


def _before_answer(evidence: Evidence) -> Signals:
    return meta.signals_of(evidence.passes.get(MetaPass.name), evidence.task, evidence.prompt)


def _baseline(evidence: Evidence, policy: Policy) -> Signals:
    """Every verdict after the answer shows its mean logprob, whatever its head reads."""
    if policy.options.decide == "early":
        return {}
    draft = evidence.draft
    spans = [claim.span for claim in evidence.claims if claim.leaf]
    if spans:
        return mean_logprob(draft, [draft.positions(*span) for span in spans])
    return mean_logprob(draft, [slice(None) if draft.calls else draft.answer_positions])


def _stated(evidence: Evidence, claim: Claim) -> float | None:
    """A model that writes a confidence after each sentence has the last word on that sentence."""
    draft = evidence.draft
    assert draft.stated and claim.part
    return draft.stated.confidence_of(draft.start + claim.part.start, draft.start + claim.part.end)


def _sentences(evidence: Evidence, judged: _Judged) -> list[Sentence]:
    draft, claims = evidence.draft, {claim.part: claim for claim in judged.claims}
    sentences = []
    for part in evidence.outline.parts:
        start, end = draft.start + part.start, draft.start + part.end
        sentence = Sentence(text=draft.content[start:end], start=start, end=end, kind=part.kind, confidence=None)
        if part.kind == "claim" and part in claims:
            sentence = sentence.model_copy(update=_findings(claims[part], evidence, judged)._asdict())
        elif part.kind == "claim":
            sentence = sentence.model_copy(update={"confidence": judged.whole.confidence})
        sentences.append(sentence)
    return sentences


def _fields(evidence: Evidence, judged: _Judged) -> list[JsonField]:
    """A leaf that the request dictated is certain."""
    if judged.whole.confidence is None:
        return []
    claims = {claim.leaf: claim for claim in judged.claims}
    return [
        JsonField(path=leaf.path, **_findings(claims[leaf], evidence, judged)._asdict())
        if leaf in claims
        else JsonField(path=leaf.path, confidence=1.0)
        for leaf in evidence.leaves
    ]


class _Findings(NamedTuple):
    confidence: float
    support: Support | None
    problem: Problem | None


def _findings(claim: Claim, evidence: Evidence, judged: _Judged) -> _Findings:
    confidence, reading = judged.claims[claim], reading_of(claim, evidence)
    support = reading.support if reading else None
    if claim.leaf:
        support = places.support_of(claim.leaf, evidence) or (None if claim.leaf.is_empty else support)
    threshold = judged.whole.threshold
    if threshold is None or confidence >= threshold:
        return _Findings(confidence, support, None)
    if reading:
        return _Findings(confidence, support, reading.problem)
    is_stray = leaves.Leaves().read(claim, evidence).get("leaf_stray")
    return _Findings(confidence, support, "unsupported" if is_stray else "uncertain")


def _options(evidence: Evidence) -> list[Option]:
    ranked = sorted(options.probabilities(evidence).items(), key=lambda each: -each[1])
    return [Option(label=label, probability=share) for label, share in ranked]

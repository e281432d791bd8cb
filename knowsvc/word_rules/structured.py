"""The verdict on an answer that a program will read: JSON, tool calls, or one of a grammar's choices."""

from knowsvc.calibration.heads import sigmoid
from knowsvc.calibration.policy import Policy
from knowsvc.chat.leaves import Malformed, json_leaves
from knowsvc.protocol import JsonField, Knowledge, Option, Reason
from knowsvc.signals.base import Unscorable
from knowsvc.word_rules import leaf_heads
from knowsvc.word_rules.signals import options, states
from knowsvc.word_rules.signals.base import Claim, Evidence, read
from knowsvc.word_rules.signals.fields import LEAF_SIGNAL, LeafClaim, leaf_signals
from knowsvc.word_rules.signals.tokens import mean_logprob


def on_fields(evidence: Evidence, policy: Policy, failure: Reason | None) -> Knowledge:
    """Each leaf is scored by itself, and the whole from those scores. A leaf that the request dictated is certain."""
    try:
        chosen = [leaf for leaf in evidence.leaves if leaf.tokens]
        each = leaf_signals(evidence, chosen)
    except (Malformed, Unscorable) as error:
        return policy.judge(read(policy.sources, Claim(evidence))[0], error.reason).model_copy(update={"fields": []})
    for leaf, signals in zip(chosen, each, strict=True):
        claim = LeafClaim(evidence, probes=policy.probes, leaf_tokens=leaf.tokens)
        if (value := states.probed(claim, leaf_heads.LEAF_PROBE)) is not None:
            signals[LEAF_SIGNAL] = value
    log_odds = leaf_heads.log_odds(policy.calibration.leaf_heads if policy.calibration else {}, each)
    signals, reason = read(policy.sources, Claim(evidence, probes=policy.probes, leaf_log_odds=log_odds))
    baseline = mean_logprob([token for leaf in chosen for token in leaf.tokens] or evidence.draft.tokens)
    confidences = dict(zip(chosen, map(sigmoid, [*log_odds.values()][-1]), strict=True))
    scored = [JsonField(path=leaf.path, confidence=confidences.get(leaf, 1.0)) for leaf in evidence.leaves]
    return policy.judge(baseline | signals, failure or reason).model_copy(update={"fields": scored})


def on_label(evidence: Evidence, policy: Policy, failure: Reason | None) -> Knowledge:
    """The answer is one of the caller's own labels, so it is neither small talk nor a refusal."""
    signals, reason = read(policy.sources, Claim(evidence, [(0, len(evidence.draft.answer))], probes=policy.probes))
    incomplete: Reason | None = "incomplete" if options.chosen_label(evidence) is None else None
    return policy.judge(mean_logprob(evidence.draft.answer_tokens) | signals, incomplete or failure or reason)


def with_options(evidence: Evidence, verdict: Knowledge) -> Knowledge:
    ranked = sorted(options.probabilities(evidence).items(), key=lambda each: -each[1])
    return verdict.model_copy(update={"options": [Option(label=label, probability=share) for label, share in ranked]})


def fault(evidence: Evidence) -> Reason | None:
    """Why JSON fails closed, whichever task its request has named."""
    try:
        if evidence.prompt.schema is not None:
            json_leaves(evidence.draft, evidence.prompt.schema)
    except Malformed as error:
        return error.reason
    return None

"""A reply's outline by the rules, and by the two probes that such a calibration may have."""

from dataclasses import replace

from knowsvc.claims.outline import Outline
from knowsvc.claims.parts import Part
from knowsvc.protocol import PartKind
from knowsvc.signals.probes import Probes
from knowsvc.text.sentences import split
from knowsvc.text.words import Span
from knowsvc.word_rules import small_talk
from knowsvc.word_rules.courtesies import is_courtesy
from knowsvc.word_rules.signals import states
from knowsvc.word_rules.signals.base import Claim, Evidence
from knowsvc.word_rules.text.refusals import declines, voices_doubt

# The probes' names. Each is above 0 for a reply of its kind.
_CHAT, _DECLINES = "chat", "declines"


def outlined(evidence: Evidence, probes: Probes | None, *, always_scores: bool) -> Evidence:
    """Each sentence is called a claim, since each gets a confidence."""
    answer = evidence.draft.answer
    parts = [Part(piece.start, piece.end, "sentence" if piece.is_prose else "code") for piece in split(answer)]
    spans = [(part.start, part.end) for part in parts]
    reply = Claim(evidence, spans, probes=probes)
    kind: PartKind = "claim"
    if not always_scores and _claims_nothing(reply):
        kind = "no_claim"
    elif _declines(reply):
        kind = "declines"
    return replace(evidence, given_outline=Outline(parts, kind, _scored(evidence, spans)))


def _scored(evidence: Evidence, spans: list[Span]) -> list[Span]:
    answer = evidence.draft.answer
    spans = [span for span in spans if not is_courtesy(answer[slice(*span)])] or spans
    if evidence.task.name != "grounded":
        return spans
    # A sentence that ends in a colon only leads in to a list.
    return [span for span in spans if not answer[slice(*span)].rstrip("*_").endswith((":", "："))] or spans


def _claims_nothing(reply: Claim) -> bool:
    """The reply's words decide it where they can, and otherwise its states. In doubt, it claims something."""
    prompt, draft = reply.evidence.prompt, reply.evidence.draft
    by_words = small_talk.claims(prompt, draft.answer, cut_off=draft.cut_off)
    return (states.probed(reply, _CHAT) or 0) > 0 if by_words is None else not by_words


def _declines(reply: Claim) -> bool:
    """Its words show the common ways to decline, and its states the others, in any language."""
    prompt, answer = reply.evidence.prompt, reply.evidence.draft.answer
    if (states.probed(reply, _DECLINES) or 0) <= 0:
        return declines(answer)
    # A doubt beside a new name or number is a hedged answer, however much it sounds like a refusal.
    return declines(answer) or not (voices_doubt(answer) and small_talk.adds_name_or_number(prompt, answer))

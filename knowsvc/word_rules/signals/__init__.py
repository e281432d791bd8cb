"""The sources that a calibration of format 1 or 2 can read."""

from knowsvc.word_rules.signals.base import Source
from knowsvc.word_rules.signals.check import CheckPass
from knowsvc.word_rules.signals.claim import ClaimTokens
from knowsvc.word_rules.signals.fields import FieldScores, ProbedFieldScores
from knowsvc.word_rules.signals.logprobs import Logprobs
from knowsvc.word_rules.signals.options import OptionShare, OptionState
from knowsvc.word_rules.signals.shared import MetaPass, Samples, StatedConfidence
from knowsvc.word_rules.signals.states import CheckState, HiddenStates
from knowsvc.word_rules.signals.support import PassageSupport

# Of two heads that read equally many, the one with the earlier sources serves.
SOURCES: list[Source] = [
    MetaPass(),
    ClaimTokens(),
    Logprobs(),
    PassageSupport(),
    Samples(),
    HiddenStates(),
    CheckPass(),
    CheckState(),
    StatedConfidence(),
    FieldScores(),
    ProbedFieldScores(),
    OptionShare(),
    OptionState(),
]

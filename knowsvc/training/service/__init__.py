"""The service's side of a run: it answers as a release or a candidate, measures both, and promotes."""

from knowsvc.stats.bootstrap import Estimate
from knowsvc.training.service.claims import GradedClaims
from knowsvc.training.service.evaluator import Asked, Evaluator
from knowsvc.training.service.live import LiveServer
from knowsvc.training.service.reading import ReaderEvaluator
from knowsvc.training.service.session import Session
from knowsvc.training.service.trial import Contest, Trial

__all__ = [
    "Asked",
    "Contest",
    "Estimate",
    "Evaluator",
    "GradedClaims",
    "LiveServer",
    "ReaderEvaluator",
    "Session",
    "Trial",
]

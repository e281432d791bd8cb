"""The built-in suite: generated questions whose answers are true by construction, and a calibration from them."""

from knowsvc.evaluation.suite.asking import PLAN, SIZE, Suite, SuiteAsker, ask_suite
from knowsvc.evaluation.suite.fitting import fit_suite

__all__ = ["PLAN", "SIZE", "Suite", "SuiteAsker", "ask_suite", "fit_suite"]

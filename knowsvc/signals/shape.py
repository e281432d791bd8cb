"""Signals from where a claim stands in its reply, and from its size."""

import math
from types import MappingProxyType

from knowsvc.signals.base import Evidence, Signals, Source
from knowsvc.signals.claims import Claim


class Shape(Source):
    name = "shape"
    directions = MappingProxyType({"is_answer": 0, "is_cut_off": -1, "log_length": 0})
    needs_no_model = True

    def read(self, claim: Claim, evidence: Evidence) -> Signals:
        return {
            "is_answer": float(claim.is_answer),
            "is_cut_off": float(claim.is_cut_off),
            "log_length": math.log1p(len(claim.statement)),
        }

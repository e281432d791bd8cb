"""The rule for a whole reply: from its claims' confidences, to the probability that all of them are right.

A claim's *risk* is minus the log of its confidence, and the reply's is a norm of those. With the exponent 1 that is the
product of the confidences, which holds where claims go wrong independently. A large one leaves only the weakest claim.
So a reply is never surer than that, and a reply of one claim is just as sure.
"""

from collections.abc import Sequence

import numpy as np

# For a head that has seen too few replies of several claims.
USUAL_EXPONENT = 2.0
_EXPONENTS = (1.0, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0)
_FEWEST_REPLIES = 30
_EDGE = 1e-9


def joined(confidences: Sequence[float], exponent: float) -> float:
    if len(confidences) == 1:
        return confidences[0]
    risks = -np.log(np.maximum(confidences, _EDGE))
    return min(float(np.exp(-np.linalg.norm(risks, exponent))), *confidences, 1.0)


def fit_exponent(replies: Sequence[tuple[Sequence[float], bool]], usual: float = USUAL_EXPONENT) -> float:
    """Each reply has its claims' confidences, and its own grade."""
    several = [(confidences, correct) for confidences, correct in replies if len(confidences) > 1]
    if len(several) < _FEWEST_REPLIES:
        return usual

    def squared_error(exponent: float) -> float:
        return sum((joined(confidences, exponent) - correct) ** 2 for confidences, correct in several)

    return min(_EXPONENTS, key=squared_error)

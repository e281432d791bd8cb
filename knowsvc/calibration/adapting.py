"""Move a head towards some examples, as far as they warrant: a logistic fit with a Gaussian prior around it."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import expit

from knowsvc.calibration.examples import Example
from knowsvc.calibration.heads import Head, Term
from knowsvc.calibration.linear import ranges
from knowsvc.stats.tally import Floats

FEWEST_TO_ADAPT = 10

# How far a head is expected to be off on new questions: its level in log-odds, and all its weights by a common factor.
_LEVEL, _SCALE = 0.4, 0.3
# The same for each single weight, in log-odds for one deviation of its signal. The evidence chooses among these.
_NARROW, _MEDIUM, _WIDE = 0.05, 0.15, 0.5
# Each one's log prior. A few rows often favour the wide one by chance, and the head then gets worse.
_SPREADS = {_NARROW: 0, _MEDIUM: -1, _WIDE: -4}
# A signal that the head did not read before is expected to move this many times as far.
_NEW = 3
# As a share of its range.
_LEAST_SPREAD = 0.1


class _Fit(NamedTuple):
    log_evidence: float
    # The change of level, and then each standardised signal's weight.
    parameters: Floats


def adapt_head(
    start: Head, examples: Sequence[Example], directions: Mapping[str, int], new: Collection[str] = ()
) -> Head:
    """The examples have these signals, and `start` reads no other. No weight comes to point against its direction.

    The `new` ones are of sources that `start` was fitted without.
    """
    values = np.array([[example.signals[name] for name in directions] for example in examples])
    terms = {
        name: _widened(start.terms.get(name), *seen) for name, *seen in zip(directions, *ranges(values), strict=True)
    }
    values = np.clip(values, [term.low for term in terms.values()], [term.high for term in terms.values()])
    weights, means, spreads = np.array([term.weight for term in terms.values()]), values.mean(0), values.std(0)
    varies = spreads > 1e-9
    # A signal that barely varies here would get a weight that runs away over the rest of its range.
    spreads = np.maximum(spreads, [_LEAST_SPREAD * (term.high - term.low) for term in terms.values()])
    level = float(np.mean([start.logit(example.signals) for example in examples]))

    inputs = np.column_stack([np.ones(len(values)), (values - means)[:, varies] / spreads[varies]])
    before, signs = (weights * spreads)[varies], np.array(list(directions.values()))[varies]
    is_new = np.array([name in new for name in directions])[varies]
    correct = np.array([example.correct for example in examples], float)

    def fitted(spread: float) -> _Fit:
        own = np.diag(np.where(is_new, _NEW * max(spread, _MEDIUM), spread) ** 2)
        covariance = block_diag(_LEVEL**2, own + _SCALE**2 * np.outer(before, before))
        return _most_probable(inputs, correct, np.array([level, *before]), covariance, [0, *signs])

    fits = {spread: fitted(spread) for spread in _SPREADS}
    level, *after = fits[max(fits, key=lambda spread: fits[spread].log_evidence + _SPREADS[spread])].parameters
    weights[varies] = after / spreads[varies]
    moved = zip(terms.items(), weights.tolist(), strict=True)
    terms = {name: term.model_copy(update={"weight": weight}) for (name, term), weight in moved if weight}
    return Head(bias=level - weights @ means, terms=terms, rows=len(examples))


def _widened(term: Term | None, low: float, high: float) -> Term:
    if term is None:
        return Term(weight=0, low=low, high=high)
    return Term(weight=term.weight, low=min(low, term.low), high=max(high, term.high))


def _most_probable(inputs: Floats, correct: Floats, mean: Floats, covariance: Floats, signs: Sequence[int]) -> _Fit:
    """The evidence is by Laplace's approximation. Unlike cross-validation, it is steady on a dozen rows."""
    precision = np.linalg.inv(covariance)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        logits, pull = inputs @ parameters, precision @ (parameters - mean)
        value = np.sum(np.logaddexp(0, logits) - correct * logits) + (parameters - mean) @ pull / 2
        return float(value), inputs.T @ (expit(logits) - correct) + pull

    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs]
    found = minimize(loss, mean, jac=True, method="L-BFGS-B", bounds=bounds)
    chances = expit(inputs @ found.x)
    curvature = inputs.T * (chances * (1 - chances)) @ inputs
    return _Fit(-found.fun - np.linalg.slogdet(np.eye(len(mean)) + covariance @ curvature)[1] / 2, found.x)

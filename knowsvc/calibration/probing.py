"""Fit a linear probe to pooled hidden states, at the depth that serves it best."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from knowsvc.calibration.examples import Example
from knowsvc.calibration.linear import folds, unscaled
from knowsvc.signals.probes import PoolWeights, Probe

# Ridge penalties, for each number that the probe reads. A state has about as many numbers as there are examples.
_PENALTIES = np.geomspace(0.03, 30, 7)
_DIGITS = 4


def fit_probe(examples: Sequence[Example], pools: Sequence[str]) -> tuple[Probe, list[float]]:
    """The probe, and each example's value from one that was fitted without it: its own would mislead a head."""
    states = [example.states for example in examples if example.states]
    targets = np.array([1 if example.correct else -1 for example in examples], np.float32)

    def values(depth: int) -> Any:
        return np.array([np.concatenate([each.at(pool, depth) for pool in pools]) for each in states])

    def searched(depth: int) -> Any:
        inputs = values(depth)
        return make_pipeline(StandardScaler(), RidgeCV(_PENALTIES * inputs.shape[1])).fit(inputs, targets)

    fits = {depth: searched(depth) for depth in states[0].depths}
    depth = max(fits, key=lambda each: fits[each][-1].best_score_)
    model = make_pipeline(StandardScaler(), Ridge(fits[depth][-1].alpha_))
    unseen = cross_val_predict(model, values(depth), targets, cv=folds(examples))
    bias, weights = unscaled(fits[depth])
    parts = zip(pools, np.split(weights, len(pools)), strict=True)
    stored = {pool: PoolWeights(depth=depth, weights=[float(f"{w:.{_DIGITS}g}") for w in part]) for pool, part in parts}
    return Probe(bias=bias, pools=stored), unseen.tolist()

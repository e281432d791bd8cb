"""Fit a linear probe to pooled hidden states, at the depth that serves it best."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from knowsvc.calibration.adapting import FEWEST_TO_ADAPT
from knowsvc.calibration.examples import Example
from knowsvc.calibration.fitting import are_enough
from knowsvc.calibration.linear import folds, unscaled
from knowsvc.signals.probes import PoolWeights, Probe
from knowsvc.signals.states import PROBED
from knowsvc.stats.tally import Floats

# Ridge penalties, for each number that the probe reads. The depth is chosen under the first.
_PENALTIES = (2, 0.5, 8)
_ADAPTING_PENALTY = 2
_DIGITS = 4


def with_probes(
    task: str, examples: Sequence[Example], starts: Mapping[str, Probe] = {}
) -> tuple[dict[str, Probe], list[Example]]:
    """Each probe that the task's examples have the states for, and the examples with its signal."""
    probes, probed = {}, list(examples)
    for source in PROBED:
        having = [at for at, each in enumerate(probed) if each.states and each.states.pools.keys() >= {*source.pools}]
        chosen, name = [probed[at] for at in having], source.probe_name(task)
        if name in starts and len(chosen) >= FEWEST_TO_ADAPT:
            probes[name], values = adapt_probe(starts[name], chosen)
        elif are_enough(chosen):
            probes[name], values = fit_probe(chosen, source.pools)
        else:
            continue
        for at, value in zip(having, values, strict=True):
            probed[at] = probed[at].with_signal(source.signal, value)
    return probes, probed


def fit_probe(examples: Sequence[Example], pools: Sequence[str]) -> tuple[Probe, list[float]]:
    """The probe, and each example's value from one that was fitted without it: its own would mislead a head."""
    states = [example.states for example in examples if example.states]
    targets = np.array([1 if example.correct else -1 for example in examples], np.float32)

    splits = folds(examples)

    def inputs_at(depth: int) -> Any:
        return np.array([np.concatenate([each.at(pool, depth) for pool in pools]) for each in states])

    def unseen(inputs: Any, penalty: float) -> Any:
        return cross_val_predict(_ridge(penalty, inputs), StandardScaler().fit_transform(inputs), targets, cv=splits)

    def error(values: Any) -> float:
        return float(np.mean((values - targets) ** 2))

    usual, *others = _PENALTIES
    by_depth = {depth: unseen(inputs_at(depth), usual) for depth in states[0].depths}
    inputs = inputs_at(depth := min(by_depth, key=lambda each: error(by_depth[each])))
    by_penalty = {usual: by_depth[depth]} | {penalty: unseen(inputs, penalty) for penalty in others}
    penalty = min(by_penalty, key=lambda each: error(by_penalty[each]))
    bias, weights = unscaled(make_pipeline(StandardScaler(), _ridge(penalty, inputs)).fit(inputs, targets))
    return _stored(bias, weights, dict.fromkeys(pools, depth)), by_penalty[penalty].tolist()


def adapt_probe(start: Probe, examples: Sequence[Example]) -> tuple[Probe, list[float]]:
    """As `fit_probe`, but it fits only what `start` gets wrong. The mean value stays, since a head sets the level."""
    depths = {pool: each.depth for pool, each in start.pools.items()}
    states = [example.states for example in examples if example.states]
    inputs = np.array([np.concatenate([each.at(*pool) for pool in depths.items()]) for each in states])
    before = np.concatenate([each.weights for each in start.pools.values()])
    values = inputs @ before + start.bias
    errors = np.array([1 if example.correct else -1 for example in examples]) - values
    errors = (errors - errors.mean()).astype(np.float32)
    model = make_pipeline(StandardScaler(), _ridge(_ADAPTING_PENALTY, inputs).set_params(fit_intercept=False))
    unseen = cross_val_predict(model[-1], model[0].fit_transform(inputs), errors, cv=folds(examples))
    bias, weights = unscaled(model.fit(inputs, errors))
    return _stored(start.bias + bias, before + weights, depths), (values + unseen).tolist()


def _stored(bias: float, weights: Floats, depths: Mapping[str, int]) -> Probe:
    rounded = ([float(f"{weight:.{_DIGITS}g}") for weight in part] for part in np.split(weights, len(depths)))
    parts = zip(depths.items(), rounded, strict=True)
    return Probe(bias=bias, pools={pool: PoolWeights(depth=depth, weights=part) for (pool, depth), part in parts})


def _ridge(penalty: float, inputs: Any) -> Any:
    """Under so strong a penalty a few iterations solve it, and their cost is linear in the rows and in the width."""
    return Ridge(penalty * inputs.shape[1], solver="sparse_cg", tol=1e-3, copy_X=False)

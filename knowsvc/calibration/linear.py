"""What the fits of heads and of probes share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from knowsvc.calibration.examples import Example
from knowsvc.stats.tally import Floats

_FOLDS = 5
_RANGE = (0.5, 99.5)


def folds(examples: Sequence[Example]) -> list[Any]:
    """A repeated question stays in one fold, or a penalty would be chosen on rows that the fit has seen."""
    correct = np.array([example.correct for example in examples])
    groups = [example.group for example in examples]
    if len(set(groups)) < len(groups):
        fold = np.array([int(group, 16) // 100 % _FOLDS for group in groups])
        if all(0 < correct[fold == number].sum() < (fold == number).sum() for number in range(_FOLDS)):
            return [(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in range(_FOLDS)]
    splitter = StratifiedKFold if min(correct.sum(), (~correct).sum()) >= _FOLDS else KFold
    return list(splitter(_FOLDS, shuffle=True, random_state=0).split(correct, correct))


def ranges(values: Floats) -> tuple[Floats, Floats]:
    """The lows and highs that each column is held to."""
    lows, highs = np.percentile(values, _RANGE, axis=0) if values.size else np.empty((2, 0))
    return lows, highs


def unscaled(pipeline: Any) -> tuple[float, Floats]:
    """The bias and weights of a scaler followed by a linear model, on the inputs' own scales."""
    scaler, model = pipeline[0], pipeline[-1]
    weights = np.ravel(model.coef_).astype(float) / scaler.scale_
    return float(np.ravel(model.intercept_)[0] - weights @ scaler.mean_), weights

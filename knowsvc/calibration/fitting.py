"""Fit heads to graded examples: one for each set of sources that a request may have."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from knowsvc.calibration.adapting import FEWEST_TO_ADAPT, adapt_head
from knowsvc.calibration.examples import Example
from knowsvc.calibration.heads import Head, Term
from knowsvc.calibration.linear import folds, ranges, unscaled
from knowsvc.signals import SOURCES
from knowsvc.signals.base import Source
from knowsvc.stats.tally import Floats

FEWEST_ROWS = 50
FEWEST_OF_A_KIND = 10

# Inverse ridge penalties. The choice by cross-validation is what lets a few hundred rows carry 20 signals.
_STRENGTHS = (0.003, 0.02, 0.15, 1, 10)
# Three useless signals lower a fit's deviance by this much one time in a hundred.
_CLEAR = 11.3
_LEAST_GAIN = 0.01

# Gives the head to start from, for the names of some sources.
StartingHead = Callable[[Sequence[str]], Head | None]


def are_enough(examples: Sequence[Example]) -> bool:
    right = sum(example.correct for example in examples)
    return len(examples) >= FEWEST_ROWS and min(right, len(examples) - right) >= FEWEST_OF_A_KIND


def fit_heads(
    claims: Sequence[Example], replies: Sequence[Example] = (), start: StartingHead = lambda names: None
) -> dict[str, Head]:
    """The heads by name. A source that too few examples have is left out.

    The head that decides before there are any claims is fitted on whole `replies`.
    """
    fitter, early = _Fitter(claims, start), _Fitter(replies, start)
    paying = list(filter(fitter.pays, fitter.sources))
    heads = {_name(sources): fitter.head(sources) for sources in _source_sets(paying)}
    texts_only = tuple(source for source in paying if source.needs_no_model)
    if any(source.optional for source in texts_only) and all(source.structured is not True for source in paying):
        heads["reader_alone"] = fitter.head(texts_only)
    heads["early"] = early.head(tuple(source for source in early.sources if not source.reads_answer))
    return {name: head for name, head in heads.items() if head}


def _source_sets(sources: Sequence[Source]) -> Iterator[tuple[Source, ...]]:
    optional = [source for source in sources if source.optional]
    for size in range(len(optional) + 1):
        for chosen in combinations(optional, size):
            kept = {source.name: source for source in sources if not source.optional or source in chosen}
            yield tuple(source for source in kept.values() if kept.keys() >= set(source.needs))


def _name(sources: Sequence[Source]) -> str:
    """A head is named for how it differs from the plain one, which decides after the answer and has a meta pass."""
    lacks = [] if any(not source.reads_answer for source in sources) else ["no_meta"]
    return "+".join(lacks + [each.name for each in sources if each.optional and each.reads_answer]) or "after"


class _Fitter:
    """One task's examples, and the heads that were fitted on them so far."""

    def __init__(self, examples: Sequence[Example], start: StartingHead) -> None:
        self._examples, self._start = examples, start
        self._heads: dict[tuple[Source, ...], Head | None] = {}
        self._having = {
            source: frozenset(at for at, each in enumerate(examples) if each.signals.keys() & source.directions)
            for source in SOURCES
        }
        # Every request has a source that is not optional, so every example must.
        partial = (each for each in SOURCES if (each.optional or each.needs) and self._has_enough(each))
        found = {each for each in SOURCES if len(self._having[each]) == len(examples)}.union(partial)
        self.sources = [source for source in SOURCES if source in found and examples]

    def pays(self, source: Source) -> bool:
        """Whether a source is worth running. One that runs on demand must gain clearly over all the others."""
        if not (source.optional and source.on_demand):
            return True
        others = (each for each in self.sources if each is not source and source.name not in each.needs)
        usual = tuple(each for each in others if self._having[each] >= self._having[source] or not each.reads_answer)
        fuller = tuple(each for each in self.sources if each in usual or source.name in (each.name, *each.needs))
        if not ((without := self.head(usual)) and (with_it := self.head(fuller))):
            return False
        if not are_enough(examples := self._with(fuller)):
            return self._start_reads(source)
        correct = [example.correct for example in examples]
        before, after = ([head.confidence(each.signals) for each in examples] for head in (without, with_it))
        deviance = 2 * len(examples) * (log_loss(correct, before) - log_loss(correct, after))
        return bool(deviance > _CLEAR and roc_auc_score(correct, after) - roc_auc_score(correct, before) >= _LEAST_GAIN)

    def head(self, sources: tuple[Source, ...]) -> Head | None:
        if sources not in self._heads:
            self._heads[sources] = self._fit(sources) if sources else None
        return self._heads[sources]

    def _fit(self, sources: tuple[Source, ...]) -> Head | None:
        """A source that only some examples have is added to a head from all, so that its few rows fit few weights."""
        examples, names = self._with(sources), tuple(source.name for source in sources)
        common = tuple(source for source in sources if len(self._having[source]) > 1.25 * len(examples))
        start = self._start(names)
        added = (each for each in sources if (each.optional or each.needs) and each not in common)
        has_start = start is not None and all(each.name in start.sources for each in added)
        base = self.head(common) if common != sources and not has_start else None
        directions = _directions([each for each in sources if not (base and each in common)], examples)
        if start and not base and start.terms.keys() <= directions.keys() and len(examples) >= FEWEST_TO_ADAPT:
            new = [name for each in sources if each.name not in start.sources for name in each.directions]
            adapted = adapt_head(start, examples, directions, new)
            return adapted.model_copy(update={"sources": names, "exponent": start.exponent})
        if not are_enough(examples):
            return None
        return _logistic_head(examples, directions, base).model_copy(update={"sources": names})

    def _has_enough(self, source: Source) -> bool:
        examples = self._with([source])
        return are_enough(examples) or (len(examples) >= FEWEST_TO_ADAPT and self._start_reads(source))

    def _start_reads(self, source: Source) -> bool:
        start = self._start([each.name for each in SOURCES])
        return start is not None and source.name in start.sources

    def _with(self, sources: Sequence[Source]) -> list[Example]:
        return [self._examples[at] for at in sorted(frozenset.intersection(*(self._having[s] for s in sources)))]


def _directions(sources: Sequence[Source], examples: Sequence[Example]) -> dict[str, int]:
    """Those of the sources' signals that every example has."""
    listed = (each for source in sources for each in source.directions.items())
    return {name: direction for name, direction in listed if all(name in example.signals for example in examples)}


def _logistic_head(examples: Sequence[Example], directions: Mapping[str, int], base: Head | None) -> Head:
    """A head on these signals, and on `base`'s log-odds, which it rescales."""
    values = np.array([[example.signals[name] for name in directions] for example in examples])
    lows, highs = ranges(values)
    logits = [base.logit(example.signals) if base else 0.0 for example in examples]
    inputs = np.column_stack([logits, np.clip(values, lows, highs)])
    bias, weights = _signed_fit(inputs, np.array([1, *directions.values()]), examples)
    scale, ranged = weights[0], zip(directions, weights[1:], lows, highs, strict=True)
    terms = {name: Term(weight=weight, low=low, high=high) for name, weight, low, high in ranged if weight}
    if base and scale:
        terms |= {name: term.model_copy(update={"weight": scale * term.weight}) for name, term in base.terms.items()}
    return Head(bias=bias + scale * (base.bias if base else 0), terms=terms, rows=len(examples))


def _signed_fit(inputs: Floats, directions: Floats, examples: Sequence[Example]) -> tuple[float, list[float]]:
    """A logistic fit in which no weight points against its signal's meaning: the worst such is dropped, until none is.

    Two signals that say nearly the same would otherwise get weights that cancel, and mislead on unusual answers.
    """
    correct, kept = [example.correct for example in examples], np.flatnonzero(np.ptp(inputs, axis=0) > 1e-9)
    weights = np.zeros(inputs.shape[1])
    model = Pipeline([("scale", StandardScaler()), ("fit", LogisticRegression(solver="newton-cholesky"))])
    if kept.size:
        model.set_params(fit__C=_best_strength(inputs[:, kept], examples))
    while kept.size:
        along = model.fit(inputs[:, kept], correct)[-1].coef_[0] * directions[kept]
        if along.min() >= 0:
            bias, weights[kept] = unscaled(model)
            return bias, weights.tolist()
        kept = np.delete(kept, along.argmin())
    return float(np.log(sum(correct) / (len(correct) - sum(correct)))), weights.tolist()


def _best_strength(inputs: Floats, examples: Sequence[Example]) -> float:
    """By log loss across the folds. `GridSearchCV` chooses the same, but spends most of its time on checks."""
    correct, losses = np.array([example.correct for example in examples]), np.zeros(len(_STRENGTHS))
    for seen, unseen in folds(examples):
        scaled = StandardScaler().fit(inputs[seen]).transform(inputs)
        for at, strength in enumerate(_STRENGTHS):
            model = LogisticRegression(C=strength, solver="newton-cholesky").fit(scaled[seen], correct[seen])
            logits = scaled[unseen] @ model.coef_[0] + model.intercept_[0]
            losses[at] += np.logaddexp(0, np.where(correct[unseen], -logits, logits)).mean()
    return _STRENGTHS[losses.argmin()]

"""Fit a calibration's part for structured answers: the heads on each leaf, on the whole, and on a grammar's choice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from knowsvc.calibration import fields
from knowsvc.calibration.adapting import FEWEST_TO_ADAPT, adapt_head
from knowsvc.calibration.examples import Example
from knowsvc.calibration.fields import LEAF_PROBE, PLAIN, PROBED
from knowsvc.calibration.fitting import are_enough, fit_heads
from knowsvc.calibration.heads import Calibration, Head, Term, best_head, sigmoid
from knowsvc.calibration.probing import adapt_probe, fit_probe
from knowsvc.calibration.start import Start
from knowsvc.evaluation.rows import FieldRow, Row
from knowsvc.evaluation.split import question_hash
from knowsvc.protocol import TaskName
from knowsvc.signals import SOURCES
from knowsvc.signals.base import Signals
from knowsvc.signals.fields import LEAF_DIRECTIONS, LEAF_POOLS, LEAF_SIGNAL, whole_signals
from knowsvc.signals.options import OptionShare, OptionState
from knowsvc.signals.probes import Probe

_OPTION_PROBE = OptionState().probe_name("choice")
_FREE_TEXT = ("mean_logprob",)


@dataclass
class StructuredFit:
    """The parts of a calibration that structured rows give, beginning from those of `start`."""

    start: Start
    heads: dict[str, Head] = field(default_factory=dict)
    leaf_heads: dict[str, Head] = field(default_factory=dict)
    probes: dict[str, Probe] = field(default_factory=dict)
    # By key, each row with the signals of the new leaf heads, and of probes that were fitted without it.
    rows: dict[str, Row] = field(default_factory=dict)

    def add(self, rows: Sequence[Row]) -> None:
        """The rows are graded, scored and structured. A task with too few is left out."""
        of_fields, of_labels = ([row for row in rows if row.task == task] for task in ("fields", "choice"))
        if len(of_fields) >= FEWEST_TO_ADAPT:
            self._add_heads("fields", self._with_leaf_heads(of_fields))
        if len(of_labels) >= FEWEST_TO_ADAPT:
            self._add_heads("choice", self._with_option_probe(of_labels))

    def _with_leaf_heads(self, rows: Sequence[Row]) -> list[Row]:
        """Labels from reviews grade only the whole answer. They keep the signals of the leaf heads that served."""
        leaves = [(row, leaf) for row in rows for leaf in row.fields if leaf.signals]
        graded = [at for at, (_, leaf) in enumerate(leaves) if leaf.correct is not None]
        if len(graded) < FEWEST_TO_ADAPT:
            return list(rows)
        examples = [_example(leaves[at][0], leaves[at][1]) for at in graded]
        starts = self.start.leaf_heads
        self.leaf_heads[PLAIN] = adapt_head(starts.get(PLAIN) or fields.general_head(), examples, LEAF_DIRECTIONS)
        unseen: dict[int, float] = {}
        if values := self._probe(LEAF_PROBE, examples, LEAF_POOLS):
            unseen = {id(leaves[at][1]): value for at, value in zip(graded, values, strict=True)}
            examples = [each.with_signal(LEAF_SIGNAL, value) for each, value in zip(examples, values, strict=True)]
            start = starts.get(PROBED) or self.leaf_heads[PLAIN]
            self.leaf_heads[PROBED] = adapt_head(start, examples, LEAF_DIRECTIONS | {LEAF_SIGNAL: 1})
        return [_scored(row, self.leaf_heads, self.probes.get(LEAF_PROBE), unseen) for row in rows]

    def _with_option_probe(self, rows: Sequence[Row]) -> list[Row]:
        values = self._probe(_OPTION_PROBE, [_example(row, row) for row in rows], OptionState.pools)
        probed = [row.with_signals({OptionState.signal: value}) for row, value in zip(rows, values, strict=False)]
        return probed or list(rows)

    def _probe(self, name: str, examples: Sequence[Example], pools: Sequence[str]) -> list[float]:
        """Fit it where the examples allow, and give each one's value from a probe that never saw it."""
        start, values = self.start.probes.get(name), list[float]()
        if all(example.states for example in examples) and (start or are_enough(examples)):
            self.probes[name], values = adapt_probe(start, examples) if start else fit_probe(examples, pools)
        return values

    def _add_heads(self, task: TaskName, rows: Sequence[Row]) -> None:
        own = PLAIN if task == "fields" else OptionShare.name

        def start(sources: Sequence[str]) -> Head | None:
            general = best_head(self.start.heads, task, sources, structured=True)
            return (general or _uncalibrated(task, sources)) if own in sources else None

        self.rows |= {row.key: row for row in rows}
        examples = [_example(row, row) for row in rows]
        examples = [replace(each, signals=_without(each.signals, _FREE_TEXT)) for each in examples]
        for name, head in fit_heads(examples, start).items():
            if own in head.sources:
                ceiling = f"{_best(head.sources)}_lowest" if task == "fields" else None
                marked = head.model_copy(update={"tasks": (task,), "structured": True, "ceiling": ceiling})
                self.heads[f"{'fields' if task == 'fields' else _OPTION_PROBE}/{name}"] = marked


def rescored(row: Row, calibration: Calibration | None) -> Row:
    """A structured row with the signals that this calibration's leaf heads and probes would have given it."""
    probes = calibration.probes if calibration else {}
    if row.task == "fields":
        return _scored(row, calibration.leaf_heads if calibration else {}, probes.get(LEAF_PROBE), {})
    if row.states is None:
        return row
    value = row.states.value_of(probes[_OPTION_PROBE]) if _OPTION_PROBE in probes else None
    probed = {} if value is None else {OptionState.signal: value}
    return row.model_copy(update={"signals": _without(row.signals, (OptionState.signal,)) | probed})


def _scored(row: Row, heads: Mapping[str, Head], probe: Probe | None, unseen: Mapping[int, float]) -> Row:
    if not (chosen := [leaf for leaf in row.fields if leaf.signals]):
        return row

    def signals(leaf: FieldRow) -> Signals:
        value = unseen.get(id(leaf), leaf.states.value_of(probe) if probe and leaf.states else None)
        return leaf.signals | ({} if value is None else {LEAF_SIGNAL: value})

    log_odds = fields.log_odds(heads, list(map(signals, chosen)))
    whole = {name: value for source, each in log_odds.items() for name, value in whole_signals(source, each).items()}
    confidences = map(sigmoid, log_odds[_best(list(log_odds))])
    leaves = [
        leaf.model_copy(update={"confidence": next(confidences)}) if leaf.signals else leaf for leaf in row.fields
    ]
    return row.model_copy(update={"signals": _without(row.signals, (PROBED,)) | whole, "fields": leaves})


def _uncalibrated(task: TaskName, sources: Sequence[str]) -> Head:
    """What a server says with no head: the product of the leaves' confidences, or the option's probability."""
    signal = f"{_best(sources)}_log_odds" if task == "fields" else "option_log_odds"
    usual = tuple(source.name for source in SOURCES if source.name in sources and not source.on_demand)
    return Head(sources=usual, bias=0, terms={signal: Term(weight=1, low=-8, high=8)}, rows=0)


def _best(sources: Sequence[str]) -> str:
    return PROBED if PROBED in sources else PLAIN


def _example(row: Row, part: Row | FieldRow) -> Example:
    return Example(part.signals, bool(part.correct), question_hash(row.question), part.states)


def _without(signals: Signals, prefixes: tuple[str, ...]) -> Signals:
    return {name: value for name, value in signals.items() if not name.startswith(prefixes)}

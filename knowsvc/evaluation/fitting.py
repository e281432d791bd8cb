"""From graded rows to a calibration: a probe and a set of heads for each task."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

from knowsvc.calibration.adapting import FEWEST_TO_ADAPT
from knowsvc.calibration.examples import Example
from knowsvc.calibration.fitting import FEWEST_OF_A_KIND, FEWEST_ROWS, are_enough, fit_heads
from knowsvc.calibration.heads import Calibration, Origin
from knowsvc.calibration.probing import PROBED, with_probes
from knowsvc.calibration.start import Start
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import DataError
from knowsvc.evaluation.rows import Row, only_graded
from knowsvc.evaluation.split import question_hash
from knowsvc.evaluation.structured_fitting import StructuredFit
from knowsvc.protocol import TaskName
from knowsvc.signals import SOURCES
from knowsvc.signals.meta import MetaPass

Tasks = tuple[TaskName, ...] | None
# How many questions it takes, as a rule, to leave so many rows for the fit.
ADVISED_QUESTIONS = {FEWEST_TO_ADAPT: 30, FEWEST_ROWS: 120}
_HINTS: dict[str | None, str] = {
    "empty_answer": ". A model that reasons first needs a higher --max-tokens",
    "incomplete": ". Longer JSON needs a higher --max-tokens",
}


def fit(
    rows: Sequence[Row],
    model: ModelIdentity,
    source: Origin,
    answers_only: Sequence[Row] = (),
    start: Start | None = None,
) -> tuple[Calibration, list[Row]]:
    """The calibration, and the rows with the signals of probes that were fitted without each.

    Rows that failed closed or declined are left out: no head is asked about such answers. `answers_only` are rows that
    a meta adapter was trained on. Their meta pass flatters, and their answers are as ever. Without a `start`, the fit
    begins from nothing, and needs more rows.
    """
    graded = only_graded(rows)
    scored = [row for row in graded if is_scored(row)]
    languages = Counter((row.language, row.meta_prompt or META_PROMPTS[row.language]) for row in scored).most_common()
    prompts = {language: prompt for (language, prompt), count in languages if count >= FEWEST_OF_A_KIND}
    if start and not prompts.items() <= start.meta_prompts.items():
        start = start.without(MetaPass.name)
    structured = StructuredFit(start or Start())
    structured.add([row for row in scored if row.is_structured])
    every, scored = scored, [row for row in scored if not row.is_structured]
    answers_only = [row for row in answers_only if not row.is_structured]
    groups: Sequence[Tasks] = _adaptable(scored, start) if start else []
    if not groups and (not structured.heads or are_enough(list(map(_example, scored)))):
        _check(graded, every, FEWEST_TO_ADAPT if start and _have_tasks(scored) else FEWEST_ROWS)
        groups, start = _task_groups(scored), None
    examples = {row.key: _example(row) for row in scored}
    examples |= {row.key: _example(row, without="meta_") for row in answers_only if is_scored(row)}
    heads, probes = structured.heads, structured.probes
    for tasks in groups:
        keys = [
            row.key for row in (*scored, *answers_only) if row.key in examples and row.task in (tasks or [row.task])
        ]
        own = [examples[key] for key in keys]
        if tasks and len(tasks) == 1:
            fitted, own = with_probes(tasks[0], own, start.probes if start else {})
            probes |= fitted
            examples |= zip(keys, own, strict=True)
        prefix = f"{'+'.join(tasks)}/" if tasks and tasks != ("recall",) else ""
        found = fit_heads(own, partial(start.head, tasks[0])) if start and tasks else fit_heads(own)
        heads |= {prefix + name: head.model_copy(update={"tasks": tasks}) for name, head in found.items()}
    calibration = Calibration(
        source=source, model=model, meta_prompts=prompts, heads=heads, leaf_heads=structured.leaf_heads, probes=probes
    )
    rows = [structured.rows.get(row.key, row) for row in rows]
    return calibration, [row.with_signals(examples[row.key].signals) if row.key in examples else row for row in rows]


def is_scored(row: Row) -> bool:
    has_top_k = not {"claim_max_tail_mass", "max_tail_mass"}.isdisjoint(row.signals)
    return row.is_measured and row.reason is None and (row.is_structured or has_top_k)


def _example(row: Row, without: str | tuple[()] = ()) -> Example:
    """A probe's signal is from the probe that served. It is dropped where there are the states to fit a new one."""
    dropped = [source.signal for source in PROBED] if row.states else []
    signals = {name: value for name, value in row.signals.items() if not (name.startswith(without) or name in dropped)}
    return Example(signals, bool(row.correct), question_hash(row.question), row.states)


def _have_tasks(rows: Sequence[Row]) -> bool:
    """Labels from before there were tasks speak for all free text."""
    return all("claim_max_tail_mass" in row.signals for row in rows)


def _adaptable(rows: Sequence[Row], start: Start) -> list[Tasks]:
    """Each task that has a head to start from, and the few rows that it takes to move that."""
    counts, sources = Counter(row.task for row in rows), [each.name for each in SOURCES]
    able = (task for task, count in counts.items() if count >= FEWEST_TO_ADAPT and start.head(task, sources))
    return [(task,) for task in able] if _have_tasks(rows) else []


def _task_groups(rows: Sequence[Row]) -> list[Tasks]:
    """Each task that has enough rows is fitted alone. The others are fitted together, where that makes enough."""
    if not _have_tasks(rows):
        return [None]
    by_task: dict[TaskName, list[Example]] = defaultdict(list)
    for row in rows:
        by_task[row.task].append(_example(row))
    alone = [task for task, examples in by_task.items() if are_enough(examples)]
    rest = tuple(task for task, each in by_task.items() if task not in alone and len(each) >= FEWEST_OF_A_KIND)
    groups: list[Tasks] = [(task,) for task in alone]
    groups += [rest] if are_enough([example for task in rest for example in by_task[task]]) else []
    return groups or [tuple(by_task)]


def _check(rows: Sequence[Row], scored: Sequence[Row], fewest: int) -> None:
    """Raises `DataError` where the scored rows are too few, or too alike, for a fit from nothing."""
    if len(scored) < min(FEWEST_ROWS, len(rows) / 2):
        ((reason, count),) = Counter(row.reason for row in rows if not is_scored(row)).most_common(1)
        hint = _HINTS.get(reason, "")
        raise DataError(f"Too few rows could be scored: {count} of {len(rows)} have the reason {reason}{hint}")
    if len(scored) < FEWEST_ROWS:
        raise DataError(
            f"Too few rows: the fit needs {fewest} scored answers of one task, and has {len(scored)}. "
            f"Give at least {ADVISED_QUESTIONS[fewest]} different questions, and better a few hundred"
        )
    right = sum(bool(row.correct) for row in scored)
    if min(right, wrong := len(scored) - right) < FEWEST_OF_A_KIND:
        raise DataError(
            f"The rows are too alike: of the {len(scored)} for the fit, {right} are right and {wrong} wrong, and it "
            f"needs {FEWEST_OF_A_KIND} of each. Add {'harder' if right > wrong else 'easier'} questions, or check the "
            "gold answers"
        )

"""From graded rows to a calibration: a probe and a set of heads for each task."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from knowsvc.calibration.examples import Example
from knowsvc.calibration.fitting import FEWEST_OF_A_KIND, FEWEST_ROWS, are_enough, fit_heads
from knowsvc.calibration.heads import Calibration, Head, Origin
from knowsvc.calibration.probing import PROBED, with_probes
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import DataError
from knowsvc.evaluation.rows import Row, only_graded
from knowsvc.evaluation.split import question_hash
from knowsvc.protocol import TaskName
from knowsvc.signals.probes import Probe

Tasks = tuple[TaskName, ...] | None


def fit(
    rows: Sequence[Row], model: ModelIdentity, source: Origin, answers_only: Sequence[Row] = ()
) -> tuple[Calibration, list[Row]]:
    """The calibration, and the rows with the signals of probes that were fitted without each.

    Rows that failed closed or declined are left out: no head is asked about such answers. `answers_only` are rows that
    a meta adapter was trained on. Their meta pass flatters, and their answers are as ever.
    """
    scored = _checked(only_graded(rows))
    examples = {row.key: _example(row) for row in scored}
    examples |= {row.key: _example(row, without="meta_") for row in answers_only if is_scored(row)}
    heads: dict[str, Head] = {}
    probes: dict[str, Probe] = {}
    for tasks in _task_groups(scored):
        keys = [
            row.key for row in (*scored, *answers_only) if row.key in examples and row.task in (tasks or [row.task])
        ]
        own = [examples[key] for key in keys]
        if tasks and len(tasks) == 1:
            fitted, own = with_probes(tasks[0], own)
            probes |= fitted
            examples |= zip(keys, own, strict=True)
        prefix = f"{'+'.join(tasks)}/" if tasks and tasks != ("recall",) else ""
        heads |= {prefix + name: head.model_copy(update={"tasks": tasks}) for name, head in fit_heads(own).items()}
    languages = Counter((row.language, row.meta_prompt or META_PROMPTS[row.language]) for row in scored).most_common()
    prompts = {language: prompt for (language, prompt), count in languages if count >= FEWEST_OF_A_KIND}
    calibration = Calibration(source=source, model=model, meta_prompts=prompts, heads=heads, probes=probes)
    return calibration, [row.with_signals(examples[row.key].signals) if row.key in examples else row for row in rows]


def is_scored(row: Row) -> bool:
    has_top_k = not {"claim_max_tail_mass", "max_tail_mass"}.isdisjoint(row.signals)
    return row.is_measured and row.reason is None and row.task != "fields" and has_top_k


def _example(row: Row, without: str | tuple[()] = ()) -> Example:
    """A probe's signal is from the probe that served. It is dropped where there are the states to fit a new one."""
    dropped = [source.signal for source in PROBED] if row.states else []
    signals = {name: value for name, value in row.signals.items() if not (name.startswith(without) or name in dropped)}
    return Example(signals, bool(row.correct), question_hash(row.question), row.states)


def _task_groups(rows: Sequence[Row]) -> list[Tasks]:
    """Each task that has enough rows is fitted alone. The others are fitted together, where that makes enough."""
    if not all("claim_max_tail_mass" in row.signals for row in rows):
        return [None]  # Labels from before there were tasks speak for all free text.
    by_task: dict[TaskName, list[Example]] = defaultdict(list)
    for row in rows:
        by_task[row.task].append(_example(row))
    alone = [task for task, examples in by_task.items() if are_enough(examples)]
    rest = tuple(task for task, each in by_task.items() if task not in alone and len(each) >= FEWEST_OF_A_KIND)
    groups: list[Tasks] = [(task,) for task in alone]
    groups += [rest] if are_enough([example for task in rest for example in by_task[task]]) else []
    return groups or [tuple(by_task)]


def _checked(rows: Sequence[Row]) -> list[Row]:
    """The rows that a fit can use. Raises `DataError` where they are too few, or too alike."""
    scored = [row for row in rows if is_scored(row)]
    if len(scored) < min(FEWEST_ROWS, len(rows) / 2):
        if sum(row.task == "fields" for row in rows) > len(rows) / 2:
            raise DataError("These rows ask for JSON or for tool calls, which no calibration covers yet")
        ((reason, count),) = Counter(row.reason for row in rows if not is_scored(row)).most_common(1)
        hint = ". A model that reasons first needs a higher --max-tokens" if reason == "empty_answer" else ""
        raise DataError(f"Too few rows could be scored: {count} of {len(rows)} have the reason {reason}{hint}")
    if len(scored) < FEWEST_ROWS:
        raise DataError(
            f"Too few rows: {len(scored)} scored answers are left for the fit, and it needs {FEWEST_ROWS}. "
            "Give at least 120 different questions, and better a few hundred"
        )
    right = sum(bool(row.correct) for row in scored)
    if min(right, wrong := len(scored) - right) < FEWEST_OF_A_KIND:
        raise DataError(
            f"The rows are too alike: of the {len(scored)} for the fit, {right} are right and {wrong} wrong, and it "
            f"needs {FEWEST_OF_A_KIND} of each. Add {'harder' if right > wrong else 'easier'} questions, or check the "
            "gold answers"
        )
    return scored

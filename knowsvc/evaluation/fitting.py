"""From graded rows to a calibration."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from knowsvc.calibration.examples import Example
from knowsvc.calibration.fitting import FEWEST_OF_A_KIND, FEWEST_ROWS, are_enough, fit_heads
from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.probing import fit_probe
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.common.identity import ModelIdentity
from knowsvc.errors import DataError
from knowsvc.evaluation.rows import Row, only_graded
from knowsvc.evaluation.split import question_hash
from knowsvc.signals import states


def fit(
    rows: Sequence[Row], model: ModelIdentity, source: Literal["shipped", "own"], answers_only: Sequence[Row] = ()
) -> tuple[Calibration, list[Row]]:
    """The calibration, and the rows with the signal of a probe that was fitted without each.

    Rows that failed closed or declined are left out: no head is asked about such answers. `answers_only` are rows that
    a meta adapter was trained on. Their meta pass flatters, and their answers are as ever.
    """
    rows = only_graded(rows)
    scored = [row for row in rows if is_scored(row)]
    if len(scored) < min(FEWEST_ROWS, len(rows) / 2):
        ((reason, count),) = Counter(row.reason for row in rows if not is_scored(row)).most_common(1)
        hint = ". A model that reasons first needs a higher --max-tokens" if reason == "empty_answer" else ""
        raise DataError(f"Too few rows could be scored: {count} of {len(rows)} have the reason {reason}{hint}")
    check_enough(scored)
    learnt = {row.key: _example(row) for row in scored}
    learnt |= {row.key: _example(row, without="meta_") for row in answers_only if is_scored(row)}
    probes = {}
    if are_enough(list((probed := {key: each for key, each in learnt.items() if each.states}).values())):
        probes["answer"], values = fit_probe(list(probed.values()), ["all"])
        learnt |= {
            key: probed[key].with_signal(states.SIGNAL, value) for key, value in zip(probed, values, strict=True)
        }
    languages = Counter(row.language for row in scored).most_common()
    prompts = {language: META_PROMPTS[language] for language, count in languages if count >= FEWEST_OF_A_KIND}
    heads = fit_heads(list(learnt.values()))
    calibration = Calibration(source=source, model=model, meta_prompts=prompts, heads=heads, probes=probes)
    return calibration, [row.with_signals(learnt[row.key].signals) if row.key in learnt else row for row in rows]


def _example(row: Row, without: str | tuple[()] = ()) -> Example:
    signals = {name: value for name, value in row.signals.items() if not name.startswith(without)}
    signals.pop(states.SIGNAL, None)
    return Example(signals, bool(row.correct), question_hash(row.question), row.states)


def is_scored(row: Row) -> bool:
    return row.correct is not None and row.reason is None and "max_tail_mass" in row.signals


def check_enough(rows: Sequence[Row]) -> None:
    right = sum(bool(row.correct) for row in rows)
    if len(rows) < FEWEST_ROWS:
        raise DataError(
            f"Too few rows: {len(rows)} scored answers are left for the fit, and it needs {FEWEST_ROWS}. "
            "Give at least 120 different questions, and better a few hundred"
        )
    if min(right, len(rows) - right) < FEWEST_OF_A_KIND:
        raise DataError(
            f"The rows are too alike: of the {len(rows)} for the fit, {right} are right and {len(rows) - right} "
            f"wrong, and it needs {FEWEST_OF_A_KIND} of each. Add {'harder' if 2 * right > len(rows) else 'easier'} "
            "questions, or check the gold answers"
        )

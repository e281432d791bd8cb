"""From graded rows to a calibration: for each task a probe, a set of heads, and their rule for a whole reply."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import partial

from knowsvc.calibration import prior
from knowsvc.calibration.adapting import FEWEST_TO_ADAPT
from knowsvc.calibration.examples import Example
from knowsvc.calibration.fitting import FEWEST_OF_A_KIND, FEWEST_ROWS, are_enough, fit_heads
from knowsvc.calibration.heads import Calibration, Head, Origin
from knowsvc.calibration.joining import fit_exponent
from knowsvc.calibration.probing import with_probes
from knowsvc.calibration.start import Start
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.claims import traits
from knowsvc.common.identity import ModelIdentity
from knowsvc.engines.encoders import is_same_reader
from knowsvc.errors import DataError
from knowsvc.evaluation.calibrating.rejudging import Rejudge, probed
from knowsvc.evaluation.rows import ClaimRow, Row, only_graded
from knowsvc.evaluation.split import question_hash
from knowsvc.signals import SOURCES
from knowsvc.signals.leaves import ARGUMENT_CEILING, Leaves
from knowsvc.signals.meta import MetaPass
from knowsvc.signals.options import OptionShare
from knowsvc.signals.probes import Probe
from knowsvc.signals.reader import CEILING, Reader
from knowsvc.signals.states import PROBED
from knowsvc.signals.tokens import Tokens
from knowsvc.tasks import Task

# How many questions it takes, as a rule, to leave so many rows for the fit.
ADVISED_QUESTIONS = {FEWEST_TO_ADAPT: 30, FEWEST_ROWS: 120}
_HINTS: dict[str | None, str] = {
    "empty_answer": ". A model that reasons first needs a higher --max-tokens",
    "incomplete": ". Longer JSON needs a higher --max-tokens",
}
_SCORING = {*Tokens.directions, *OptionShare.directions, *Reader.directions}
# One number needs no more replies than this.
_MOST_FOR_EXPONENT = 1000
# So many of an operator's own claims show for themselves how far the reader is to be believed.
_ENOUGH_FOR_NO_CEILING = 500
# A claim by its row's key, and its place in that row.
_Place = tuple[str, int]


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
    reader = next((row.reader for row in scored if row.reader), start.reader if start else prior.READER)
    if start and not prompts.items() <= start.meta_prompts.items():
        start = start.without(MetaPass.name)
    if start and not is_same_reader(reader, start.reader):
        start = start.without(Reader.name)

    by_task = _examples_by_task(scored, [row for row in answers_only if is_scored(row)])
    heads: dict[str, Head] = {}
    probes: dict[str, Probe] = {}
    unseen: dict[_Place, Example] = {}
    for task, count in Counter(row.main_task for row in scored).items():
        examples = list(by_task[task.key].values())
        can_adapt = start is not None and start.head(task, [each.name for each in SOURCES]) is not None
        if count < FEWEST_TO_ADAPT or not (can_adapt or are_enough(examples)):
            continue
        fitted, examples = with_probes(task.key, examples, start.probes if start else {})
        probes |= fitted
        unseen |= zip(by_task[task.key], examples, strict=True)
        heads |= _heads_of(task, examples, [row for row in scored if row.main_task is task], start)
    if not heads:
        raise _too_few(graded, scored, FEWEST_TO_ADAPT if start else FEWEST_ROWS)

    signals = {name for each in unseen.values() for name in each.signals}
    heads = {name: _with_ceiling(head, source, signals) for name, head in heads.items()}
    calibration = Calibration(
        source=source, model=model, meta_prompts=prompts, heads=heads, probes=probes, reader=reader
    )
    rows = [_with_unseen(probed(row, calibration), unseen) for row in rows]
    again = Rejudge(calibration)
    heads = {name: _with_exponent(head, rows_of(head, rows), again) for name, head in heads.items()}
    return calibration.model_copy(update={"heads": heads}), rows


def is_scored(row: Row) -> bool:
    has_signals = any(not _SCORING.isdisjoint(claim.signals) for claim in row.judged_claims)
    return row.is_measured and row.reason is None and has_signals


def rows_of(head: Head, rows: Sequence[Row]) -> list[Row]:
    """The rows of the head's task. A stored label on a reply that seemed to claim nothing has lost its task."""
    own = (row for row in rows if row.task in (head.tasks or ()) or row.asks_no_claim)
    return [row for row in own if row.is_structured == head.structured]


def _examples_by_task(scored: Sequence[Row], answers_only: Sequence[Row]) -> dict[str, dict[_Place, Example]]:
    """Each graded claim, under the task whose head weighs it."""
    by_task: dict[str, dict[_Place, Example]] = defaultdict(dict)
    # A probe's signal is from the probe that served. It is dropped where there are the states to fit a new one.
    has_states = any(claim.states for row in scored for claim in row.claims)
    stale = {source.signal for source in PROBED} if has_states else set()
    for rows, dropped in ((scored, stale), (answers_only, stale | {*MetaPass.directions})):
        for row in rows:
            for at, claim in enumerate(row.judged_claims):
                if claim.correct is not None:
                    by_task[claim.task][row.key, at] = _example(row, claim, dropped)
    return by_task


def _example(row: Row, claim: ClaimRow, dropped: set[str]) -> Example:
    signals = {name: value for name, value in claim.signals.items() if name not in dropped}
    return Example(signals, bool(claim.correct), question_hash(row.question), claim.states)


def _heads_of(task: Task, claims: Sequence[Example], rows: Sequence[Row], start: Start | None) -> dict[str, Head]:
    replies = [Example(row.signals, bool(row.correct), question_hash(row.question)) for row in rows]
    found = fit_heads(claims, replies, partial(start.head, task)) if start else fit_heads(claims, replies)
    covers = traits.covered([row.traits or traits.plain(row.language) for row in rows])
    marks = {"tasks": (task.name,), "structured": task.is_structured, "covers": covers}
    prefix = "" if task.is_default else f"{task.key}/"
    return {prefix + name: head.model_copy(update=marks) for name, head in found.items()}


def _with_ceiling(head: Head, source: Origin, signals: Collection[str]) -> Head:
    """Few rows have a claim that is merely invented, so a fit would let the model's own signals outvote the sources."""
    reads, ceiling = (Leaves.name, ARGUMENT_CEILING) if head.structured else (Reader.name, CEILING)
    knows_better = source == "own" and head.rows >= _ENOUGH_FOR_NO_CEILING
    has_one = reads in head.sources and ceiling in signals and not knows_better
    return head.model_copy(update={"ceiling": ceiling}) if has_one else head


def _with_unseen(row: Row, unseen: dict[_Place, Example]) -> Row:
    claims = list(row.claims)
    for at, claim in enumerate(claims):
        if example := unseen.get((row.key, at)):
            claims[at] = claim.model_copy(update={"signals": claim.signals | example.signals})
    return row.model_copy(update={"claims": claims})


def _with_exponent(head: Head, rows: Sequence[Row], again: Rejudge) -> Head:
    several = [row for row in rows if len(row.claims) > 1 and is_scored(row)]
    replies = []
    for row in several[:: 1 + len(several) // _MOST_FOR_EXPONENT]:
        if weighed := again.weighed(row, head):
            replies.append((weighed.claims, bool(row.correct)))
    return head.model_copy(update={"exponent": fit_exponent(replies, head.exponent)})


def _too_few(rows: Sequence[Row], scored: Sequence[Row], fewest: int) -> DataError:
    """Why no task could be fitted."""
    if len(scored) < min(FEWEST_ROWS, len(rows) / 2):
        ((reason, count),) = Counter(row.reason for row in rows if not is_scored(row)).most_common(1)
        hint = _HINTS.get(reason, "")
        return DataError(f"Too few rows could be scored: {count} of {len(rows)} have the reason {reason}{hint}")
    by_task: dict[Task, list[Row]] = defaultdict(list)
    for row in scored:
        by_task[row.main_task].append(row)
    most = max(by_task.values(), key=len, default=[])
    if len(most) < FEWEST_ROWS:
        return DataError(
            f"Too few rows: the fit needs {fewest} scored answers of one task, and has {len(most)}. "
            f"Give at least {ADVISED_QUESTIONS[fewest]} different questions, and better a few hundred"
        )
    right = sum(bool(row.correct) for row in most)
    wrong = len(most) - right
    return DataError(
        f"The rows are too alike: of the {len(most)} for the fit, {right} are right and {wrong} wrong, and it "
        f"needs {FEWEST_OF_A_KIND} of each. Add {'harder' if right > wrong else 'easier'} questions, or check the "
        "gold answers"
    )

"""A row's meta pass: the state that it ended in, and what a readout makes of that."""

from knowsvc.chat.states import States
from knowsvc.evaluation.rows import Row
from knowsvc.signals.meta import MetaPass
from knowsvc.signals.readout import POOL, MetaReadout
from knowsvc.signals.yes_or_no import leaning


def meta_states(row: Row) -> dict[int, States]:
    """By depth. It is empty where the engine gave none."""
    if row.states is None or POOL not in row.states.pools:
        return {}
    return {depth: row.states.at(POOL, depth) for depth in row.states.depths}


def with_readout(row: Row, readout: MetaReadout) -> Row:
    """The row with the signals that a server would have given it under this readout."""
    probe = None if row.is_structured else readout.tasks.get(row.task)
    if probe is None or row.states is None or (log_odds := row.states.value_of(probe)) is None:
        return row
    return row.with_signals(leaning(MetaPass.name, log_odds))

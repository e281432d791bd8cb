"""A new calibration keeps what the one before it knew, and its own rows could not show."""

from collections.abc import Collection

from knowsvc.calibration.heads import Calibration, Head
from knowsvc.engines.encoders import is_same_reader
from knowsvc.protocol import TaskName
from knowsvc.signals.meta import LOG_ODDS, OWN_LOG_ODDS, MetaPass
from knowsvc.signals.reader import Reader
from knowsvc.signals.states import HiddenStates
from knowsvc.tasks import GROUNDED, RECALL, Task, task_of

_UNPROVEN = {"calibrates": False, "bound": None, "spread": None}


def inherit(new: Calibration, old: Calibration | None, unseen: Collection[str] = ()) -> Calibration:
    """`new`, with the heads and probes of `old` that it lacks. Both must be for weights that give the same signals.

    A task that `new` has fitted keeps only those heads that read one of the `unseen` sources.
    """
    if old is None or old.needs_word_rules or not new.meta_prompts.keys() <= old.meta_prompts.keys():
        return new
    changed = set()
    if not new.meta_prompts.items() <= old.meta_prompts.items():
        changed.add(MetaPass.name)
    if not is_same_reader(new.reader, old.reader):
        changed.add(Reader.name)
    fitted = set(map(_task_of, new.heads.values()))

    def is_kept(head: Head) -> bool:
        is_lacking = _task_of(head) not in fitted or any(name in unseen for name in head.sources)
        return is_lacking and changed.isdisjoint(head.sources)

    def kept(head: Head) -> Head:
        """A bound holds only with the probe that it was certified with, and the heads of its replies' other claims."""
        task = _task_of(head)
        has_new_probe = HiddenStates.name in head.sources and task.key in new.probes
        has_new_prose = task.has_result and not task.is_structured and not fitted.isdisjoint((RECALL, GROUNDED))
        head = head.model_copy(update={"origin": head.origin or old.source})
        return head.model_copy(update={"bound": None}) if has_new_probe or has_new_prose else head

    heads = {name: kept(head) for name, head in old.heads.items() if is_kept(head)}
    # A fit on labels with no text reads the signal of the probe that served.
    needed = {_task_of(head).key for head in (heads | new.heads).values() if HiddenStates.name in head.sources}
    probes = {name: probe for name, probe in old.probes.items() if name.partition("/")[0] in needed}
    return new.model_copy(update={"probes": probes | new.probes, "heads": new.heads | heads})


def _task_of(head: Head) -> Task:
    return task_of(head.tasks[0] if head.tasks else RECALL.name, has_labels=head.structured)


def after_training(
    old: Calibration, retrained: Collection[TaskName] | None, adapted: Collection[TaskName]
) -> Calibration:
    """What still holds of a parent's calibration, once the meta pass of the `retrained` tasks is new.

    None stands for a change to the answers too. Every head then still scores, but none is known to be calibrated.
    `adapted` are the tasks for which the parent's meta pass was not the model's own.
    """
    by_sources = {(head.tasks, head.structured, frozenset(head.sources)): head for head in old.heads.values()}

    def without_meta(head: Head) -> Head:
        """The head that was fitted without the meta pass takes its place."""
        twin = by_sources.get((head.tasks, head.structured, frozenset(head.sources) - {MetaPass.name}))
        return twin.model_copy(update={"sources": head.sources}) if twin else head.model_copy(update=_UNPROVEN)

    def carried(head: Head) -> Head:
        tasks = set(head.tasks or ())
        if retrained is None:
            return (without_meta(head) if MetaPass.name in head.sources else head).model_copy(update=_UNPROVEN)
        if head.structured or tasks.isdisjoint(retrained) or LOG_ODDS not in head.terms:
            return head
        if head.decides_early or not tasks.isdisjoint(adapted):
            return without_meta(head)
        # It goes on reading what it was fitted on, so no confidence changes.
        return head.reading(OWN_LOG_ODDS, in_place_of=LOG_ODDS)

    return old.model_copy(update={"heads": {name: carried(head) for name, head in old.heads.items()}})

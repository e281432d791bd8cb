"""A new calibration keeps what the one before it knew, and its own rows could not show."""

from collections.abc import Collection

from knowsvc.calibration.heads import Calibration, Head
from knowsvc.claims import traits
from knowsvc.protocol import TaskName
from knowsvc.signals.meta import MetaPass
from knowsvc.signals.states import HiddenStates

_UNPROVEN = {"calibrates": False, "bound": None, "spread": None}


def inherit(new: Calibration, old: Calibration | None, unseen: Collection[str] = ()) -> Calibration:
    """`new`, with the heads and probes of `old` that it lacks. Both must be for weights that give the same signals.

    A task that `new` has fitted keeps only those heads that read one of the `unseen` sources.
    """
    if old is None:
        return new
    same_prompts = new.meta_prompts.items() <= old.meta_prompts.items()
    covers_all = any(head.tasks is None for head in new.heads.values())
    fitted = {(task, head.structured) for head in new.heads.values() for task in head.tasks or ()}

    def is_kept(head: Head) -> bool:
        is_lacking = fitted.isdisjoint((task, head.structured) for task in head.tasks or ())
        holds = (same_prompts or MetaPass.name not in head.sources) and (head.structured or not covers_all)
        return bool(head.tasks) and holds and (is_lacking or any(name in unseen for name in head.sources))

    def kept(head: Head) -> Head:
        """A bound holds only with the probe that it was certified with, and for claims that are found as they were."""
        has_new_probe = HiddenStates.name in head.sources and not new.probes.keys().isdisjoint(head.tasks or ())
        head = head.model_copy(update={"origin": head.origin or old.source})
        if old.needs_word_rules and not head.structured:
            return head.model_copy(update={"bound": None, "covers": traits.plain(old.language)})
        return head.model_copy(update={"bound": None}) if has_new_probe else head

    same_languages = new.meta_prompts.keys() <= old.meta_prompts.keys()
    heads = {name: kept(head) for name, head in old.heads.items() if same_languages and is_kept(head)}
    # A fit on labels reads the signal of the probe that served, as labels hold no states.
    probed = (head for head in (heads | new.heads).values() if HiddenStates.name in head.sources or head.structured)
    needed = {task for head in probed for task in head.tasks or ()}
    probes = {name: probe for name, probe in old.probes.items() if name.partition("/")[0] in needed}
    joined = {"leaf_heads": new.leaf_heads or old.leaf_heads, "probes": probes | new.probes}
    return new.model_copy(update=joined | {"heads": new.heads | heads})


def after_training(old: Calibration, retrained: Collection[TaskName] | None) -> Calibration:
    """What still holds of a parent's calibration, once the meta pass of these tasks is new.

    None stands for a change to the answers too. Every head then still scores, but none is known to be calibrated.
    """
    by_sources = {(head.tasks, head.structured, frozenset(head.sources)): head for head in old.heads.values()}

    def carried(head: Head) -> Head:
        is_new = retrained is None or (not head.structured and any(task in retrained for task in head.tasks or ()))
        if is_new and MetaPass.name in head.sources:
            # The head that was fitted without the meta pass takes its place.
            twin = by_sources.get((head.tasks, head.structured, frozenset(head.sources) - {MetaPass.name}))
            head = twin.model_copy(update={"sources": head.sources}) if twin else head.model_copy(update=_UNPROVEN)
        return head.model_copy(update=_UNPROVEN) if retrained is None else head

    return old.model_copy(update={"heads": {name: carried(head) for name, head in old.heads.items()}})

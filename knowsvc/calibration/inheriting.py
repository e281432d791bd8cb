"""A new calibration keeps what the one before it knew of other tasks."""

from knowsvc.calibration.heads import Calibration
from knowsvc.signals.states import CHAT, DECLINES


def inherit(new: Calibration, old: Calibration | None, *, same_meta_pass: bool = True) -> Calibration:
    """`new`, with the heads and probes of `old` that it lacks. Both must be for weights that give the same answers."""
    if old is None:
        return new
    same_prompts = same_meta_pass and new.meta_prompts.items() <= old.meta_prompts.items()
    covers_all = any(head.tasks is None for head in new.heads.values())
    fitted = {(task, head.structured) for head in new.heads.values() for task in head.tasks or ()}
    heads = {
        name: head.model_copy(update={"origin": head.origin or old.source})
        for name, head in old.heads.items()
        if head.tasks and fitted.isdisjoint((task, head.structured) for task in head.tasks)
        if same_prompts or "meta" not in head.sources
        if (head.structured or not covers_all) and new.meta_prompts.keys() <= old.meta_prompts.keys()
    }
    # A fit on labels reads the signal of the probe that served, as labels hold no states.
    probed = (head for head in (heads | new.heads).values() if "probe" in head.sources or head.structured)
    needed = {CHAT, DECLINES, *(task for head in probed for task in head.tasks or ())}
    probes = {name: probe for name, probe in old.probes.items() if name.partition("/")[0] in needed}
    kept = {"heads": new.heads | heads, "leaf_heads": new.leaf_heads or old.leaf_heads, "probes": probes | new.probes}
    return new.model_copy(update=kept)

"""Releases as the routes and the commands show them."""

from collections.abc import Collection

from knowsvc.calibration.store import shipped_calibration
from knowsvc.common.identity import ModelIdentity
from knowsvc.protocol import Json
from knowsvc.releases.changes import read_changes
from knowsvc.releases.format import BASE, Manifest
from knowsvc.releases.lineup import refuse_demo
from knowsvc.releases.registry import Registry

_MOST_CHANGES = 20


def summaries(registry: Registry, served: ModelIdentity | None) -> list[Json]:
    releases = [_base(served) | {"outdated": False, "gate": None}]
    for manifest in registry.manifests():
        marks = {"outdated": registry.is_outdated(manifest.id), "gate": _gate(registry, manifest.id)}
        releases.append(_summary(manifest, served) | marks)
    return releases


def changes(registry: Registry, profile: str) -> list[Json]:
    """The profile's latest promotions and rollbacks, oldest first."""
    own = [change for change in read_changes(registry.home) if change.profile == profile]
    return [change.model_dump(mode="json", exclude={"format"}) for change in own[-_MOST_CHANGES:]]


def within(releases: list[Json], profiles: Collection[str] | None, serving: Collection[str]) -> list[Json]:
    """Those that all profiles share, and those that are these profiles' own or are `serving` them."""
    for profile in profiles or ():
        refuse_demo(profile)
    return [each for each in releases if not profiles or each["profile"] in (None, *profiles) or each["id"] in serving]


def details(registry: Registry, release_id: str, served: ModelIdentity | None) -> Json:
    if release_id == BASE:
        shipped = shipped_calibration(served) if served else None
        return {**_base(served), "calibration": shipped and shipped.model_dump(), "evaluation": None}
    release = registry.open(release_id)
    summary = _summary(release.manifest, served)
    return {**summary, "calibration": release.calibration.model_dump(), "evaluation": release.evaluation()}


def _gate(registry: Registry, release_id: str) -> Json | None:
    if (ruling := registry.ruling(release_id)) is None:
        return None
    comparison = registry.gate(release_id).get("comparison")
    change = comparison["difference"]["scorers"]["final"]["auroc"]["value"] if comparison else None
    return {"ruling": ruling, "auroc_change": change}


def _base(served: ModelIdentity | None) -> Json:
    unset = dict.fromkeys(("created", "parent", "made_by", "profile", "refused"))
    return {"id": BASE, **unset, "model": served and served.model_dump(), "parts": []}


def _summary(manifest: Manifest, served: ModelIdentity | None) -> Json:
    refused = manifest.model.mismatch(served) if served else None
    profile = None if manifest.is_trained else manifest.profile
    return {**manifest.model_dump(mode="json", exclude={"format", "files"}), "profile": profile, "refused": refused}

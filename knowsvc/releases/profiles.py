"""Load each named profile's calibration, beside the weights and adapters that all of them share."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from knowsvc.errors import KnowsvcError
from knowsvc.releases.format import BASE
from knowsvc.releases.lineup import Lineup
from knowsvc.releases.loaded import LoadedRelease
from knowsvc.releases.loader import Loader

logger = logging.getLogger(__name__)


def load_profiles(
    lineup: Lineup, loader: Loader, active: LoadedRelease, profiles: Iterable[str]
) -> dict[str, LoadedRelease]:
    """The release of each profile that `active` does not serve as it is."""
    loaded = {BASE: loader.base, active.id: active}
    found = {profile: _first_that_loads(lineup, loader, active, profile, loaded) for profile in profiles}
    return {profile: release for profile, release in found.items() if release is not active}


def _first_that_loads(
    lineup: Lineup, loader: Loader, active: LoadedRelease, profile: str, loaded: dict[str, LoadedRelease]
) -> LoadedRelease:
    for release_id in lineup.candidates(profile):
        try:
            if release_id not in loaded:
                loaded[release_id] = loader.recalibrated(active, lineup.registry.open(release_id, check_model=False))
        except KnowsvcError as error:
            logger.warning("%s. The calibration before it serves the profile %s instead", error, profile)
        else:
            return loaded[release_id] if lineup.is_own(profile, release_id) else _uncertified(loaded[release_id])
    return active


def _uncertified(release: LoadedRelease) -> LoadedRelease:
    """A bound on the risk holds for traffic like the rows that it was found on, and so for no other profile."""
    if not (calibration := release.calibration) or calibration.source != "own":
        return release
    heads = {name: head.model_copy(update={"bound": None}) for name, head in calibration.heads.items()}
    return replace(release, calibration=calibration.model_copy(update={"heads": heads}))

"""What `eval` and `calibrate` do where DATA is a recording: they find its release in the home, and load no model."""

from collections.abc import Sequence
from pathlib import Path

from knowsvc.calibration.heads import Calibration
from knowsvc.entrypoints.cli.console import notes
from knowsvc.entrypoints.cli.reading import tell_left_out, warn_of_doubts
from knowsvc.entrypoints.connecting import local_profiles
from knowsvc.errors import DataError
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.asking.replay import Replay
from knowsvc.evaluation.grading.graders import Grader
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.rows import Row
from knowsvc.protocol import DEFAULT_PROFILE, Json
from knowsvc.releases import listing
from knowsvc.releases.format import BASE
from knowsvc.releases.lineup import Lineup
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings


def open_recordings(data: Sequence[str], plan: Plan, record: Path | None) -> list[Recording]:
    """The recordings that DATA names. The list is empty where DATA is questions to ask."""
    if not (found := [Recording(Path(source)) for source in data if Recording.is_at(source)]):
        return []
    if len(found) < len(data):
        raise DataError("Give recordings or questions, and not both")
    if record or plan != Plan():
        raise DataError(f"{data[0]} is a recording, so nothing is asked: leave out the options of how to ask")
    return found


def release_for(recordings: Sequence[Recording], release_id: str | None = None, profile: str | None = None) -> Json:
    """That release of the home, by default the one that serves the profile. It must have the recorded weights."""
    settings = Settings.load()
    registry = Registry(settings.home)
    model = recordings[0].origin.model
    local_profiles(settings, profile)
    release_id = release_id or Lineup(registry, registry.history(model)).serving(profile or DEFAULT_PROFILE)
    release = None if release_id == BASE else registry.open(release_id, check_model=False)
    for recording in recordings:
        origin = recording.origin
        if reason := origin.model.mismatch(release.manifest.model if release else model):
            raise DataError(f"{recording.folder} is refused: {reason}")
        if origin.changes != (release.model_key if release else BASE):
            raise DataError(
                f"{recording.folder} holds the answers of release {recording.facts['release']}, and release "
                f"{release_id} has other weights: record it again"
            )
    return listing.details(registry, release_id, model)


async def replayed(
    recordings: Sequence[Recording], release: Json, grader: Grader, limit: int | None
) -> tuple[list[Row], Json]:
    """The rows as that release judges them, and the facts of the run."""
    calibration = Calibration.model_validate(release["calibration"]) if release["calibration"] else None
    replay = Replay(release["id"], calibration, Settings.load().min_confidence)
    rows: list[Row] = []
    for recording in recordings:
        own = await replay.rows(recording, grader, limit)
        notes.print(f"Read {len(own):,} recorded answers of {recording.facts['model']} from {recording.folder}.")
        tell_left_out(own)
        warn_of_doubts(list(recording.questions.values())[:limit], own)
        rows += own
    return rows, recordings[0].facts | {"release": release["id"], "grader": grader.name}

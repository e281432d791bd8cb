"""What a trainer ends with: a release, and the gate's ruling on it or why there is none."""

from dataclasses import dataclass
from pathlib import Path

from knowsvc.calibration.heads import Calibration
from knowsvc.common.files import files_in
from knowsvc.evaluation.split import question_hash
from knowsvc.protocol import Json
from knowsvc.releases.format import SeenQuestions, parts_of
from trainer.gate import Ruling
from trainer.workbench import Workbench


@dataclass(frozen=True)
class Skipped:
    why: str


@dataclass(frozen=True)
class Result:
    release: str
    ruling: Ruling | Skipped


def write_release(
    bench: Workbench,
    folder: Path,
    ruling: Ruling | Skipped,
    *,
    seen: SeenQuestions,
    parent: str,
    made_by: str,
    about: Json,
) -> str:
    """A release of the files in `folder`. With no ruling it has no calibration: another model's would not hold."""
    files = files_in(folder)
    if bench.parent and not {"weights", "patch"} & set(parts_of(files)):
        files |= bench.parent.weight_files()
    if isinstance(ruling, Ruling):
        calibration, evaluation = ruling.candidate.calibration, ruling.evaluation(about)
        seen |= SeenQuestions(fitted={question_hash(row.question) for row in ruling.candidate.fitted})
    else:
        calibration = Calibration(source="own", model=bench.model, meta_prompts={}, heads={})
        evaluation = {"about": about, "gate": {"passed": False, "skipped": ruling.why}}
    release = bench.registry.create(
        calibration, evaluation=evaluation, questions=seen, parent=parent, made_by=made_by, model_files=files
    )
    return release.manifest.id

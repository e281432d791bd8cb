"""From questions or labels to a calibrated release, told to the operator as it happens."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from rich.table import Table

from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.risk import RiskBound
from knowsvc.chat.request import last_question
from knowsvc.common.client import Client
from knowsvc.common.identity import ModelIdentity, digest
from knowsvc.entrypoints.cli.asking import ask_with_progress
from knowsvc.entrypoints.cli.console import out
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation import labels
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.calibrating import Candidate, calibrate, rejudge
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.report import compare, summarise
from knowsvc.evaluation.report.terminal import comparison_table
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.split import question_hash
from knowsvc.protocol import SAMPLES, Json
from knowsvc.releases.format import BASE, SeenQuestions
from knowsvc.releases.offline import Offline
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from knowsvc.signals import SOURCES

_USUAL_SOURCES = [source.name for source in SOURCES if source.name != "samples"]
_EXTRAS = {"probe": "hidden states", "check": "the check pass"}
_RISKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8)


class Calibrator:
    """Each way to make a release returns its id, and why it is worse than the active one, if it is."""

    def __init__(self, active: Json) -> None:
        self._home = Settings.load().home
        self._registry = Registry(self._home)
        self._active: str = active["id"]
        self._model = ModelIdentity.model_validate(active["model"])
        self._rival = Calibration.model_validate(active["calibration"]) if active["calibration"] else None
        self._parent = None if self._active == BASE else self._registry.open(self._active, check_model=False)
        self._seen = self._parent.questions() if self._parent else SeenQuestions()

    @classmethod
    async def of(cls, client: Client) -> Self:
        return cls(await client.release((await client.releases())["active"]))

    async def from_questions(
        self, asker: Asker, data: str, questions: Sequence[Question], concurrency: int
    ) -> tuple[str, str | None]:
        journals = self._home / "calibrating" / digest(data)
        rows, about = await ask_with_progress(asker, questions, journals, concurrency)
        if about["release"] != self._active:
            raise KnowsvcError(f"Release {about['release']} replaced {self._active} during the run: run it again")
        made = self.from_rows(rows, {"data": Path(data).name, **about})
        # They were kept only for resuming, and they hold the operator's text.
        shutil.rmtree(journals)
        return made

    def from_rows(self, rows: Sequence[Row], about: Json) -> tuple[str, str | None]:
        new_answers = bool(self._parent and self._parent.changes_answers)
        candidate = calibrate(rows, self._model, self._rival, self._seen.trained, answers_trained=new_answers)
        return self._write(candidate, about, [row.question for row in candidate.fitted]), candidate.worse

    async def from_labels(self, client: Client, limit: int | None) -> tuple[str, str | None]:
        stored = await client.labels()
        usable = labels.applicable(stored, self._model, self._parent.model_key if self._parent else BASE)
        usable = sorted(usable, key=lambda label: label["created"], reverse=True)[:limit]
        uniform = labels.uniform_sample(usable, audits_wait=bool((await client.queue())["audits"]))
        out.print(f"Using {len(usable)} of {len(stored)} labels: those on answers scored by the weights now active.")
        out.print(f"{len(uniform)} are random audits, and only those certify a risk.")
        rows = [labels.as_row(label, self._active) for label in usable]
        candidate = calibrate(rows, self._model, self._rival, uniform=uniform)
        fitted = {row.key for row in candidate.fitted}
        texts = [last_question(label["messages"]) for label in usable if label["messages"] and label["id"] in fitted]
        about = {"data": "labels", "model": self._model.name, "release": self._active}
        return self._write(candidate, about, texts), candidate.worse

    def _write(self, candidate: Candidate, about: Json, fitted: list[str]) -> str:
        release = self._registry.refit(
            candidate.calibration,
            self._parent,
            evaluation=summarise(candidate.held_out, about).model_dump(mode="json"),
            questions=self._seen | SeenQuestions(fitted=set(map(question_hash, fitted))),
        )
        _show(candidate, self._active)
        out.print(f"Wrote release {release.manifest.id} to {release.folder}")
        return release.manifest.id


async def settle(client: Client | Offline, release: str, worse: str | None, *, promote: bool, force: bool) -> None:
    command = f"knowsvc releases promote {release}"
    if not promote:
        return out.print(f"It is worse: {worse}." if worse else f"To serve it: {command}")
    if worse and not force:
        raise KnowsvcError(f"Not promoted: {worse}. To promote it all the same: {command}")
    try:
        await client.promote(release)
    except KnowsvcError as error:
        if error.code != "release_not_found":
            raise
        raise KnowsvcError(
            f"The server cannot see release {release}, as it has another KNOWSVC_HOME. "
            "Move it there with `knowsvc releases export` and `import`, and then promote it"
        ) from None
    return out.print(f"Promoted: {release} is active.", style="bold green")


def _show(candidate: Candidate, active: str) -> None:
    held_out, calibration = candidate.held_out, candidate.calibration
    own = [head for head in calibration.heads.values() if head.origin is None]
    out.print(f"\nFitted on {len(candidate.fitted)} rows, and checked on {len(held_out)} others.")
    out.print(comparison_table(candidate.comparison, (active, "new")), soft_wrap=False)
    if any("samples" in head.sources for head in own):
        gain = compare(held_out, rejudge(held_out, calibration, samples=SAMPLES)).difference.scorers["final"].auroc
        if gain.value is not None and gain.low is not None:
            change = f"{gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})"
            out.print(f"`samples: 4` changes the AUROC by {change}, and generates five answers for each one.")
    for tasks in dict.fromkeys(head.tasks for head in own):
        usual = calibration.head_for(tasks[0] if tasks else "recall", _USUAL_SOURCES)
        assert usual is not None
        extras = [words for name, words in _EXTRAS.items() if name in usual.sources]
        reading = f", and reads {' and '.join(extras)}" if extras else ""
        out.print(
            f"\nThe fit for {', '.join(tasks or ['all free text'])} has {usual.rows} rows{reading}.", style="bold"
        )
        if usual.bound and usual.bound.rows:
            rows = sum(row.task in (tasks or [row.task]) for row in (*candidate.fitted, *held_out))
            out.print(_risk_table(usual.bound, rows_per_held_out=rows / usual.bound.rows), soft_wrap=False)
            out.print(f"Each bound holds with {1 - usual.bound.delta:.0%} confidence, for traffic like these rows.")
        else:
            out.print("No risk is certified: no random audit is among the held-out rows.")
    if kept := {task for head in calibration.heads.values() if head.origin for task in head.tasks or ()}:
        out.print(f"\nFor {', '.join(sorted(kept))}, it keeps the fit of {active}.")
    out.print()


def _risk_table(bound: RiskBound, rows_per_held_out: float) -> Table:
    table = Table("max_risk", "certified", "threshold", "answered", "to certify it", box=None)
    for risk in _RISKS:
        if (threshold := bound.threshold(risk)) is not None:
            table.add_row(f"{risk:g}", "yes", f"{threshold:.3f}", f"{bound.coverage(threshold):.0%}", "")
        elif (needed := bound.labels_needed(risk)) is None:
            table.add_row(f"{risk:g}", "no", "", "", "out of reach on these rows")
        else:
            table.add_row(f"{risk:g}", "no", "", "", f"about {math.ceil(needed * rows_per_held_out):,} more labels")
    return table

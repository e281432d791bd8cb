"""From questions or labels to a calibrated release, told to the operator as it happens."""

import shutil
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.start import Start
from knowsvc.calibration.store import shipped_calibration
from knowsvc.chat.request import last_question
from knowsvc.common.client import Client
from knowsvc.common.identity import ModelIdentity, digest
from knowsvc.engines.base import CANNOT_SCORE, HELLO
from knowsvc.entrypoints.cli import new_model
from knowsvc.entrypoints.cli.console import out
from knowsvc.entrypoints.cli.fit_tables import show_general, show_own
from knowsvc.entrypoints.cli.tallying import ask_with_progress
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.asking.asker import Asker
from knowsvc.evaluation.calibrating.candidate import NewCalibration, calibrate, check_questions
from knowsvc.evaluation.questions import Question, labels
from knowsvc.evaluation.questions.articles import ANSWERABLE, UNANSWERABLE
from knowsvc.evaluation.report import summarise
from knowsvc.evaluation.report.summary import with_left_out
from knowsvc.evaluation.rows import FailedRowsError, Row, failures
from knowsvc.evaluation.split import question_hash
from knowsvc.evaluation.suite import Suite, fit_suite
from knowsvc.protocol import Json
from knowsvc.releases.format import BASE, SeenQuestions
from knowsvc.releases.offline import Offline
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings


class Fit(NamedTuple):
    release: str
    # Why it is worse than the active release, if it is.
    worse: str | None
    # How many of its questions failed, if any did.
    failed: str | None = None


class Calibrator:
    """The ways to make a release from the active one."""

    def __init__(self, active: Json, profile: str) -> None:
        self._profile = profile
        self._home = Settings.load().home
        self._registry = Registry(self._home)
        self._active: str = active["id"]
        self._model = ModelIdentity.model_validate(active["model"])
        self._rival = Calibration.model_validate(active["calibration"]) if active["calibration"] else None
        self._parent = None if self._active == BASE else self._registry.open(self._active, check_model=False)
        self._seen = self._parent.questions() if self._parent else SeenQuestions()

    @classmethod
    async def of(cls, client: Client) -> Self:
        return cls(await client.release((await client.releases())["active"]), await client.profile_name())

    async def from_questions(self, asker: Asker, data: str, questions: Sequence[Question], concurrency: int) -> Fit:
        check_questions([question.question for question in questions], has_start=True)
        async with self._asking(asker, data, questions, concurrency) as (rows, about):
            judged = [row.key for row, question in zip(rows, questions, strict=True) if is_model_labelled(question)]
            return self.from_rows(rows, about, judged)

    async def from_suite(self, asker: Asker, suite: Suite, concurrency: int, *, forced: bool) -> Fit:
        """Fit on the suite. That counts as worse than any fit on real questions, since its rows cannot compare them."""
        worse = None
        if self._rival and self._rival.heads and not self._rival.from_suite:
            worse = f"the active release, {self._active}, was fitted on real questions, and the suite's are generated"
            if not forced:
                raise KnowsvcError(f"Not calibrated: {worse}. Give your own questions as DATA, or add --force")
        async with self._asking(asker, "suite", suite, concurrency) as (rows, about):
            calibration, judged = fit_suite(rows, self._model)
            evaluation = summarise(judged, about).model_dump(mode="json")
            release = self._registry.refit(calibration, self._parent, evaluation=evaluation, questions=self._seen)
        show_general(calibration, judged)
        out.print(f"Wrote release {release.manifest.id} to {release.folder}")
        return Fit(release.manifest.id, worse, failures(rows))

    @asynccontextmanager
    async def _asking(
        self, asker: Asker, data: str, questions: Sequence[Question] | Suite, concurrency: int
    ) -> AsyncIterator[tuple[list[Row], Json]]:
        journals = self._home / "calibrating" / digest(f"{self._profile} {data}")
        rows, about = await ask_with_progress(asker, questions, journals, concurrency)
        if about["release"] != self._active:
            raise KnowsvcError(f"Release {about['release']} replaced {self._active} during the run: run it again")
        yield rows, {"data": Path(data).name, **about}
        # They were kept only for resuming, and they hold the operator's text.
        if not failures(rows):
            shutil.rmtree(journals)

    def from_rows(self, rows: Sequence[Row], about: Json, judged: Collection[str]) -> Fit:
        """`judged` has the keys of the rows whose labels are a model's."""
        candidate = self._fitted(rows, judged)
        if judged:
            about = about | {"model_labelled": len(judged)}
        return self._write(candidate, rows, about, [row.question for row in candidate.fitted])

    def _fitted(
        self, rows: Sequence[Row], judged: Collection[str] = (), uniform: set[str] | None = None
    ) -> NewCalibration:
        return calibrate(
            rows,
            self._model,
            self._rival,
            self._seen.trained,
            answers_trained=bool(self._parent and self._parent.changes_answers),
            uniform=uniform,
            start=self._start(),
            model_labelled=set(judged),
        )

    async def from_labels(self, client: Client, asker: Asker, limit: int | None, concurrency: int) -> Fit:
        stored = await client.labels()
        usable = labels.applicable(stored, self._model, self._parent.model_key if self._parent else BASE)
        if questions := new_model.to_ask_again(stored, usable, limit):
            asked = [label for label in stored if label["id"] in questions]
            uniform = labels.uniform_sample(asked, audits_wait=bool((await client.queue())["audits"]))
            new_model.tell_of_asking(questions, len(usable), len(uniform))
            return await self._from_stored_questions(asker, asked, questions, uniform, concurrency)
        usable = sorted(usable, key=lambda label: label["created"], reverse=True)[:limit]
        again = await self._scored_again(client, asker, usable, concurrency)
        stored_only = [label for label in usable if label["id"] not in again]
        as_stored = [label for label in stored_only if labels.has_current_signals(label)]
        rows = [*again.values(), *(labels.as_row(label, self._active) for label in as_stored)]
        # Beside rows with states, a new probe serves, whose signal the stored ones lack.
        exact = again.keys() or {label["id"] for label in as_stored if labels.is_whole(label)}
        uniform = labels.uniform_sample(usable, audits_wait=bool((await client.queue())["audits"])) & exact
        out.print(f"Using {len(rows)} of {len(stored)} labels: those on answers scored by the weights now active.")
        out.print(f"{len(again)} were scored again from their text, and {len(stored_only)} have none that can be.")
        if outdated := len(stored_only) - len(as_stored):
            out.print(f"{outdated} of those have only the signals of an earlier version, and are left out.")
        out.print(f"{len(uniform)} are random audits, and only those certify a risk.")
        candidate = calibrate(rows, self._model, self._rival, uniform=uniform, start=self._start())
        fitted = {row.key for row in candidate.fitted}
        texts = [last_question(label["messages"]) for label in usable if label["messages"] and label["id"] in fitted]
        about = {"data": "labels", "model": self._model.name, "release": self._active}
        return self._write(candidate, rows, about, texts)

    async def _from_stored_questions(
        self, asker: Asker, asked: Sequence[Json], questions: dict[str, Question], uniform: set[str], concurrency: int
    ) -> Fit:
        """`questions` and `uniform` go by the ids of the labels that are `asked`."""
        check_questions([question.question for question in questions.values()], has_start=True)
        by_id = {label["id"]: label for label in asked}
        async with self._asking(asker, "stored questions", list(questions.values()), concurrency) as (rows, about):
            by_row = {row.key: by_id[name] for name, row in zip(questions, rows, strict=True)}
            random_rows = {key for key, label in by_row.items() if label["id"] in uniform}
            candidate = self._fitted(rows, uniform=random_rows)
            new_model.show_beside_old(candidate.held_out, by_row)
            return self._write(candidate, rows, about, [row.question for row in candidate.fitted])

    async def _scored_again(
        self, client: Client, asker: Asker, usable: Sequence[Json], concurrency: int
    ) -> dict[str, Row]:
        """A row for each label that has its reply's text. Scoring that again gives all its claims and states."""
        read = labels.as_questions(usable, with_replies=True)
        questions = {name: question for name, question in read.items() if question.response is not None}
        if not (questions and await _scores_replies(client)):
            return {}
        by_id = {label["id"]: label for label in usable}
        async with self._asking(asker, "labels", list(questions.values()), concurrency) as (rows, _):
            return {name: labels.as_scored_again(by_id[name], row) for name, row in zip(questions, rows, strict=True)}

    def _start(self) -> Start:
        """The general calibration that a fit starts from. An own one may have seen these rows, and count them twice."""
        changes = self._parent.model_key if self._parent else BASE
        for release_id in reversed([*self._registry.history(self._model).promoted, self._active]):
            with suppress(KnowsvcError):  # It is `base`, or is damaged.
                release = self._registry.open(release_id, check_model=False)
                if (
                    release.model_key == changes
                    and release.calibration.source != "own"
                    and not release.calibration.needs_word_rules
                ):
                    return Start.of(release.calibration)
        return Start.of(shipped_calibration(self._model) if changes == BASE else None)

    def _write(self, candidate: NewCalibration, rows: Sequence[Row], about: Json, fitted: list[str]) -> Fit:
        report = with_left_out(summarise(candidate.held_out, about), rows)
        release = self._registry.refit(
            candidate.calibration,
            self._parent,
            evaluation=report.model_dump(mode="json"),
            questions=self._seen | SeenQuestions(fitted=set(map(question_hash, fitted))),
            profile=self._profile,
        )
        show_own(candidate, self._active)
        out.print(f"Wrote release {release.manifest.id} to {release.folder}")
        return Fit(release.manifest.id, candidate.worse, failures(rows))


async def _scores_replies(client: Client) -> bool:
    try:
        await client.score({"messages": HELLO["messages"], "abstention": {"mode": "flag", "synthetic": True}}, "Hello")
    except KnowsvcError as error:
        if error.code != CANNOT_SCORE:
            raise
        return False
    return True


def is_model_labelled(question: Question) -> bool:
    """Whether its label is a model's: a judge graded it with no gold answer, or a model wrote it."""
    return question.needs_judge or question.set in (ANSWERABLE, UNANSWERABLE)


async def settle(client: Client | Offline, fit: Fit, *, promote: bool, force: bool) -> None:
    release, worse = fit.release, fit.worse
    command = f"knowsvc releases promote {release}"
    if fit.failed and not force:
        raise FailedRowsError(
            f"{fit.failed}, so the fit is unfinished. To try them again, repeat the command that asked them. "
            f"To promote it all the same: {command}"
        )
    if not promote:
        out.print(f"It is worse: {worse}." if worse else f"To serve it: {command}")
        return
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
    out.print(f"Promoted: {release} is active.", style="bold green")

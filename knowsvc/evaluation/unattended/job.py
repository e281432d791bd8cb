"""The job that asks the suite, fits it, and promotes the result. All its state is in the home."""

import asyncio
import logging
import shutil
from contextlib import suppress

from filelock import FileLock, Timeout

from knowsvc.common.files import replacing
from knowsvc.core.service import Service
from knowsvc.errors import DataError, KnowsvcError
from knowsvc.evaluation import suite
from knowsvc.evaluation.grading.graders import BY_KIND
from knowsvc.evaluation.report import summarise
from knowsvc.evaluation.rows import FailedRowsError, Row, failures
from knowsvc.evaluation.suite.recall import load_facts
from knowsvc.evaluation.unattended.client import InProcessClient, is_replaceable
from knowsvc.evaluation.unattended.pacing import Traffic
from knowsvc.protocol import DEFAULT_PROFILE, Json
from knowsvc.releases.changes import THE_SERVER, Change
from knowsvc.releases.format import SeenQuestions
from knowsvc.signals.base import SIGNALS_VERSION

logger = logging.getLogger(__name__)

# A few questions that fail so often may never pass on this engine, and the fit does without them.
_TRIES = 4


class SelfCalibration:
    """One model's calibration on the suite. A home makes it once for these signals, so a rollback stands."""

    def __init__(self, service: Service, traffic: Traffic) -> None:
        self._service, self._traffic, self._releases = service, traffic, service.releases
        self._folder = (
            service.settings.home / "self-calibration" / service.releases.model.key / f"signals-{SIGNALS_VERSION}"
        )
        self._progress = self._folder / "progress"
        self._journals = self._folder / "rows"
        # It holds the release's id, or nothing where the rows allowed no fit.
        self._result = self._folder / "result"
        self._suite = suite.Suite(suite.SIZE)
        self._answered = 0
        # The pause doubles with each try that had failures, since an upstream's answers may cost money.
        self._failed_tries, self._steps_to_skip = 0, 0

    def prepare(self) -> None:
        """Do what would hold up live requests, before there are any."""
        if self._is_needed():
            self._service.calibrating = self._shared_progress()
            load_facts()
        elif is_replaceable(self._releases.active) and (release := self._result.read_text()):
            logger.warning("The suite's calibration of this model is ready: `knowsvc releases promote %s`", release)

    async def step(self) -> None:
        """Calibrate, unless that is done or another replica is at it. The system frees the lock of one that dies."""
        self._service.calibrating = self._shared_progress() if self._is_needed() else None
        if self._service.calibrating is None:
            return
        if self._steps_to_skip:
            self._steps_to_skip -= 1
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout), FileLock(self._folder / "lock", blocking=False, thread_local=False):
            try:
                if self._is_needed():
                    await self._calibrate()
            except KnowsvcError as error:
                if isinstance(error, FailedRowsError):
                    self._steps_to_skip = 2**self._failed_tries - 1
                    self._failed_tries += 1
                if self._is_needed():
                    raise
                logger.info("Release %s was promoted, so the suite is not asked any further", self._releases.active.id)
            self._service.calibrating = None

    def _is_needed(self) -> bool:
        return is_replaceable(self._releases.active) and not self._result.exists()

    def _shared_progress(self) -> float:
        try:
            return float(self._progress.read_text())
        except (OSError, ValueError):
            return 0.0

    async def _calibrate(self) -> None:
        client = InProcessClient(self._service, self._traffic)
        self._answered = 0
        logger.info("Calibrating on the built-in suite, behind live requests. /ready shows the progress")
        asker = suite.SuiteAsker(client, suite.PLAN, BY_KIND)
        rows, about = await suite.ask_suite(
            asker, self._suite, self._journals, concurrency=client.concurrency, on_row=self._count
        )
        if failed := failures(rows):
            if self._failed_tries + 1 < _TRIES:
                raise FailedRowsError(failed)
            logger.warning("The suite is fitted although %s", failed)
        await asyncio.to_thread(self._finish, rows, about)
        await self._releases.follow()

    def _count(self, row: Row) -> None:
        if row.failure:
            return
        self._answered += 1
        share = int(100 * self._answered / len(self._suite)) / 100
        if share > (self._service.calibrating or 0):
            self._service.calibrating = share
            with replacing(self._progress) as draft:
                draft.write_text(str(share))

    def _finish(self, rows: list[Row], about: Json) -> None:
        release_id = ""
        try:
            calibration, judged = suite.fit_suite(rows, self._releases.model)
        except DataError as error:
            logger.warning("The suite gave no calibration, so the prior goes on serving. %s", error)
        else:
            evaluation = summarise(judged, {"data": "suite", **about}).model_dump(mode="json")
            release = self._releases.registry.refit(calibration, None, evaluation=evaluation, questions=SeenQuestions())
            release_id = release.manifest.id
        # A full disk must stop it before the promotion, after which nothing would write the result.
        with replacing(self._result) as draft:
            draft.write_text(release_id)
            if release_id:
                self._promote(release_id)
        shutil.rmtree(self._journals)

    def _promote(self, release_id: str) -> None:
        active = self._releases.active
        with self._releases.registry.editing(self._releases.model) as history:
            if history.active == active.id and is_replaceable(active):
                history.promote(release_id)
                change = Change(action="promote", by=THE_SERVER, profile=DEFAULT_PROFILE, release=release_id)
                change.record(self._releases.registry.home)

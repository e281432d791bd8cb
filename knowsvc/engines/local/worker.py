"""The thread that owns the model. Jobs join its batch between any two steps."""

import logging
import queue
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future

import torch

from knowsvc.common.telemetry import local_jobs
from knowsvc.engines.local.job import Job
from knowsvc.engines.local.runners import Runner
from knowsvc.engines.local.sampler import advance
from knowsvc.engines.local.scheduler import Scheduler
from knowsvc.engines.time_sharing import TimeSharing
from knowsvc.errors import EngineError

logger = logging.getLogger(__name__)


class _LiveJobArrived(Exception):
    """The signal that breaks off a step of training."""


class Worker:
    """The loop that runs the scheduler's steps, on a thread of its own."""

    def __init__(self, runner: Runner, scheduler: Scheduler, sharing: TimeSharing, end_tokens: Collection[int]) -> None:
        self.runner = runner
        self.scheduler = scheduler
        self._sharing = sharing
        self._end_tokens = end_tokens
        self._live_arrived = False
        self._inbox: queue.SimpleQueue[tuple[Job, ...] | Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="knowsvc-model", daemon=True)
        self._thread.start()

    def check_alive(self) -> None:
        if not self._thread.is_alive():
            raise EngineError("The local engine has stopped", status=503)

    def submit(self, *jobs: Job) -> None:
        """They join the batch together. To cancel a job, set its `ended`."""
        self.check_alive()
        self._inbox.put(jobs)
        if not all(job.training for job in jobs):
            self._live_arrived = True

    def between_steps(self, change: Callable[[], object]) -> Future[None]:
        """Change the model while no step runs. No cached token outlives the change."""
        done: Future[None] = Future()

        def run() -> None:
            self._fail_all(EngineError("The weights changed under the request", status=503))
            try:
                change()
            except Exception as error:
                done.set_exception(error)
            else:
                done.set_result(None)

        self.check_alive()
        done.set_running_or_notify_cancel()
        self._inbox.put(run)
        return done

    def stop(self) -> None:
        self._inbox.put(None)
        self._thread.join()

    @torch.inference_mode()
    def _run(self) -> None:
        while self._admit():
            self._step()
        self._fail_all(EngineError("The server is shutting down", status=503))

    def _step(self) -> None:
        scheduler = self.scheduler
        live, waits = scheduler.has(training=False), scheduler.live_waits
        training = self._sharing.is_training_next(live=live, live_waits=waits, training=scheduler.has(training=True))
        try:
            if spans := scheduler.next_step(training=training):
                advance(spans, self.runner(spans, self._check_for_live_jobs if training else None), self._end_tokens)
        except _LiveJobArrived:
            scheduler.take_back()
        except Exception as cause:
            logger.exception("A model step failed")
            self._fail_all(EngineError(f"The model failed: {cause}"), spare_live=training)

    def _check_for_live_jobs(self) -> None:
        if self._live_arrived:
            raise _LiveJobArrived

    def _admit(self) -> bool:
        """Take in what has arrived, waiting if there is nothing to do. False means stop."""
        self._live_arrived = False
        if not self.scheduler.running:
            self._sharing.is_training_next(live=False, live_waits=False, training=False)
        local_jobs.set(self.scheduler.running)
        while not self.scheduler.running or not self._inbox.empty():
            match self._inbox.get():
                case None:
                    return False
                case tuple() as jobs:
                    for job in jobs:
                        self.scheduler.add(job)
                case change:
                    change()
        return True

    def _fail_all(self, error: EngineError, *, spare_live: bool = False) -> None:
        # A step that broke off may have left any shared slot half written. Training shares none with live jobs.
        for job in self.scheduler.clear(spare_live=spare_live):
            if not job.ended:
                job.report(error)

"""The thread that owns the model. Jobs join its batch between any two steps."""

import logging
import queue
import threading
from collections.abc import Collection

import torch

from knowsvc.engines.local.job import Job
from knowsvc.engines.local.runners import Runner
from knowsvc.engines.local.sampler import advance
from knowsvc.engines.local.scheduler import Scheduler
from knowsvc.errors import EngineError
from knowsvc.telemetry import local_jobs

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, runner: Runner, scheduler: Scheduler, end_tokens: Collection[int]) -> None:
        self.runner = runner
        self.scheduler = scheduler
        self._end_tokens = end_tokens
        self._inbox: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="knowsvc-model", daemon=True)
        self._thread.start()

    def check_alive(self) -> None:
        if not self._thread.is_alive():
            raise EngineError("The local engine has stopped", status=503)

    def submit(self, job: Job) -> None:
        """To cancel a job, set its `ended`."""
        self.check_alive()
        self._inbox.put(job)

    def stop(self) -> None:
        self._inbox.put(None)
        self._thread.join()

    @torch.inference_mode()
    def _run(self) -> None:
        while self._admit():
            try:
                if spans := self.scheduler.next_step():
                    advance(spans, self.runner(spans), self._end_tokens)
            except Exception as cause:
                logger.exception("A model step failed")
                self._fail_all(EngineError(f"The model failed: {cause}"))
        self._fail_all(EngineError("The server is shutting down", status=503))

    def _admit(self) -> bool:
        """Take in what has arrived, waiting if there is nothing to do. False means stop."""
        local_jobs.set(self.scheduler.running)
        while not self.scheduler.running or not self._inbox.empty():
            job = self._inbox.get()
            if job is None:
                return False
            self.scheduler.add(job)
        return True

    def _fail_all(self, error: EngineError) -> None:
        # A step that broke off may have left any shared slot half written.
        for job in self.scheduler.jobs:
            if not job.ended:
                job.report(error)
        self.scheduler.clear()

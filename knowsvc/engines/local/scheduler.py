"""Which tokens run in the next step: one for each job that is generating, and a share of the new prompts."""

import bisect

from knowsvc.engines.local.job import Job, JobSlice
from knowsvc.engines.local.slots import SlotTree


class Scheduler:
    def __init__(self, capacity: int, prompt_budget: int, *, share_prefixes: bool) -> None:
        self.slots = SlotTree(capacity)
        self.jobs: list[Job] = []
        self._prompt_budget = prompt_budget
        self._share_prefixes = share_prefixes
        self._before: list[tuple[Job, int]] = []

    @property
    def running(self) -> int:
        return sum(not job.ended for job in self.jobs)

    @property
    def live_waits(self) -> bool:
        """Whether a live job's prompt is not yet through."""
        return any(job.end - len(job.path) > 1 for job in self.jobs if not (job.training or job.ended))

    def has(self, *, training: bool) -> bool:
        return any(job.training == training and not job.ended for job in self.jobs)

    def add(self, job: Job) -> None:
        """Jobs are kept in the order in which they may take slots: the live ones first, and then by age."""
        if not self._share_prefixes:
            job.namespace = object()
        elif job.adapter and not job.adapter.keeps_cache:
            job.namespace = job.namespace, job.adapter
        if job.training:
            job.namespace = job.namespace, "training"
        bisect.insort(self.jobs, job, key=lambda each: each.training)

    def next_step(self, *, training: bool = False) -> list[JobSlice]:
        """Of one kind of job. When the cache is full, the first take slots from the last."""
        self._retire()
        self._before = [(job, len(job.path)) for job in self.jobs if job.training] if training else []
        spans, budget = [], self._prompt_budget
        for rank, job in enumerate(self.jobs):
            if job.training != training:
                continue
            # A slot that an earlier job takes in this step counts as cached: it is written before it is read.
            self._follow(job)
            start = len(job.path)
            needed = job.end - start
            if needed > self.slots.free:
                # A prompt waits for its like to end, where one that is generating would take their slots.
                later = self.jobs[rank + 1 :]
                urgent = needed == 1 or not rank
                self._make_room([other for other in later if urgent or other.training != training], needed)
                if needed > self.slots.free:
                    break
            end = job.end if needed == 1 else min(job.end, start + budget)
            if end > start:
                self.slots.extend(job.namespace, job.path, job.tokens, end)
                spans.append(JobSlice(job, start, end))
                budget -= 0 if needed == 1 else end - start
                if training and not self._share_prefixes:
                    break  # That runner takes spans one by one, and cannot be broken off.
        return spans

    def take_back(self) -> None:
        """Forget a step of training that was broken off: its slots are only half written."""
        for job, cached in self._before:
            self.slots.release(job.path, keep=cached)

    def clear(self, *, spare_live: bool = False) -> list[Job]:
        """Returns the jobs that it took out."""
        first = sum(not job.training for job in self.jobs) if spare_live else 0
        self.jobs, cleared = self.jobs[:first], self.jobs[first:]
        for job in cleared:
            self.slots.release(job.path)
        return cleared

    def _retire(self) -> None:
        """Ended jobs hand their prefixes on before they go, so a meta pass that comes late still shares."""
        jobs, self.jobs = self.jobs, []
        ended: list[Job] = []
        for job in jobs:
            (ended if job.ended else self.jobs).append(job)
        if ended:
            for job in self.jobs:
                self._follow(job)
            for job in ended:
                self.slots.release(job.path)

    def _follow(self, job: Job) -> None:
        self.slots.follow(job.namespace, job.path, job.tokens, job.first_logits)

    def _make_room(self, later: list[Job], slots: int) -> None:
        """A job that loses its slots keeps its tokens, and computes them again later."""
        while later and self.slots.free < slots:
            self.slots.release(later.pop().path)

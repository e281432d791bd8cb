"""Which tokens run in the next step: one for each job that is generating, and a share of the new prompts."""

from knowsvc.engines.local.job import Job, Span
from knowsvc.engines.local.slots import SlotTree


class Scheduler:
    def __init__(self, capacity: int, prompt_budget: int, *, share_prefixes: bool) -> None:
        self.slots = SlotTree(capacity)
        self.jobs: list[Job] = []
        self._prompt_budget = prompt_budget
        self._share_prefixes = share_prefixes

    @property
    def running(self) -> int:
        return sum(not job.ended for job in self.jobs)

    def add(self, job: Job) -> None:
        if not self._share_prefixes:
            job.namespace = object()
        elif job.adapter and not job.adapter.keeps_cache:
            job.namespace = job.namespace, job.adapter
        self.jobs.append(job)

    def next_step(self) -> list[Span]:
        """The oldest jobs come first, and take slots from the youngest when the cache is full."""
        self._retire()
        spans, budget = [], self._prompt_budget
        for age, job in enumerate(self.jobs):
            # A slot that an older job takes in this step counts as cached: it is written before it is read.
            self._follow(job)
            start = len(job.path)
            if job.end - start == 1:
                end = job.end
                self._make_room(self.jobs[age + 1 :])
            else:
                end = min(job.end, start + budget)
            if job.end - start > self.slots.free:
                if age:
                    break
                self._make_room(self.jobs[1:], job.end - start)
            if end > start:
                self.slots.extend(job.namespace, job.path, job.tokens, end)
                spans.append(Span(job, start, end))
                budget -= 0 if job.end - start == 1 else end - start
        return spans

    def clear(self) -> None:
        for job in self.jobs:
            self.slots.release(job.path)
        self.jobs = []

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

    def _make_room(self, younger: list[Job], slots: int = 1) -> None:
        """A job that loses its slots keeps its tokens, and computes them again later."""
        while younger and self.slots.free < slots:
            self.slots.release(younger.pop().path)

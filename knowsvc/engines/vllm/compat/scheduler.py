"""vLLM's own scheduler, made to share its time between live requests and training.

Priorities alone only order the queue: once a member's request runs, it would slow every step of the live ones.
"""

import logging
import time
from typing import Any

from knowsvc.engines.time_sharing import TimeSharing
from knowsvc.settings import Settings

logger = logging.getLogger(__name__)

# Tokens in one step of training. A live request that arrives waits for that step to end.
_CPU_BUDGET = 64
_GPU_BUDGET = 1024
_PRIVATE_NAMES = ("requests", "running", "waiting", "current_step", "max_num_scheduled_tokens", "_preempt_request")


def create(vllm_config: Any, **options: Any) -> Any:
    from vllm.v1.core.sched.async_scheduler import AsyncScheduler
    from vllm.v1.core.sched.scheduler import Scheduler

    base = AsyncScheduler if vllm_config.scheduler_config.async_scheduling else Scheduler
    scheduler = base(vllm_config=vllm_config, **options)
    budget = _CPU_BUDGET if vllm_config.device_config.device_type == "cpu" else _GPU_BUDGET
    if not vllm_config.scheduler_config.enable_chunked_prefill:
        budget = scheduler.max_num_scheduled_tokens  # A prompt must then fit one step.
    if not all(hasattr(scheduler, name) for name in _PRIVATE_NAMES):
        logger.warning("This vLLM's scheduler cannot share its time, so a trainer may slow live requests")
        return scheduler
    sharing = TimeSharing(Settings.load().training_share, ahead=int(vllm_config.scheduler_config.async_scheduling))
    scheduler.schedule = _SharedSchedule(scheduler, sharing, budget)
    return scheduler


class _SharedSchedule:
    """The stand-in for a scheduler's `schedule`. Only training has a priority: the plugin refuses a caller's."""

    def __init__(self, scheduler: Any, sharing: TimeSharing, budget: int) -> None:
        self._scheduler = scheduler
        self._schedule = scheduler.schedule
        self._sharing = sharing
        self._budget = budget
        self._crowded = False

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        scheduler = self._scheduler
        kinds = {bool(request.priority) for request in scheduler.requests.values() if not request.is_finished()}
        waits = True in kinds and self._live_waits()
        training = self._sharing.is_training_next(live=False in kinds, live_waits=waits, training=True in kinds)
        if True not in kinds:
            return self._schedule(*arguments, **options)

        if self._crowded and waits:
            self._preempt_training()
        for request in scheduler.running:
            if bool(request.priority) != training:
                request.next_decode_eligible_step = max(request.next_decode_eligible_step, scheduler.current_step + 2)
        held = [request for request in scheduler.waiting if bool(request.priority) != training]
        scheduler.waiting.remove_requests(held)
        budget = scheduler.max_num_scheduled_tokens
        scheduler.max_num_scheduled_tokens = min(budget, self._budget) if training else budget
        try:
            step = self._schedule(*arguments, **options)
        finally:
            scheduler.max_num_scheduled_tokens = budget
            for request in held:
                scheduler.waiting.add_request(request)
        # A live request was passed over with tokens to spare, so it lacks cache or a place in the batch.
        self._crowded = not training and self._live_waits() and step.total_num_scheduled_tokens < budget
        return step

    def _live_waits(self) -> bool:
        waiting = self._scheduler.waiting
        return bool(waiting) and not waiting.peek_request().priority

    def _preempt_training(self) -> None:
        for request in [request for request in self._scheduler.running if request.priority]:
            self._scheduler.running.remove(request)
            self._scheduler._preempt_request(request, time.monotonic())

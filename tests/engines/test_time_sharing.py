"""Training beside live requests: whose step it is, and what the local scheduler makes of that."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.engines.local.job import Job
from knowsvc.engines.local.scheduler import Scheduler
from knowsvc.engines.time_sharing import TimeSharing


def trainings_time(share, steps, ahead, **state):
    """Live steps take a second, and training's three. vLLM's asynchronous scheduler is one step `ahead`."""
    now, spent, queued = [0.0], 0, []
    sharing = TimeSharing(share, clock=lambda: now[0], ahead=ahead)
    for _ in range(steps):
        queued.append(sharing.is_training_next(training=True, **state))
        if len(queued) > ahead:
            training = queued.pop(0)
            now[0] += 3 if training else 1
            spent += 3 * training
    return spent / now[0]


@pytest.mark.parametrize("ahead", [0, 1])
@pytest.mark.parametrize("share", [0, 0.05, 0.3])
def test_training_has_an_idle_engine_its_share_of_a_busy_one_and_nothing_while_requests_wait(share, ahead):
    assert trainings_time(share, 50, ahead, live=False, live_waits=False) == 1
    assert 0.85 * share <= trainings_time(share, 5000, ahead, live=True, live_waits=False) <= 1.02 * share
    assert trainings_time(share, 500, ahead, live=True, live_waits=True) == 0


def test_a_short_request_after_idle_training_pays_for_none_of_it():
    now = [0.0]
    sharing, taken = TimeSharing(0.05, clock=lambda: now[0]), []
    for live in [False] * 3 + [True] * 30:
        taken.append(sharing.is_training_next(live=live, live_waits=False, training=True))
        now[0] += 3 if taken[-1] else 1
    assert taken == [True] * 3 + [False] * 30


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    arrivals=st.lists(
        st.tuples(st.lists(st.integers(0, 1), min_size=1, max_size=12), st.integers(0, 6), st.booleans()),
        min_size=1,
        max_size=8,
    ),
    broken_off=st.sets(st.integers(0, 12)),
    capacity=st.integers(16, 40),
)
def test_training_never_keeps_a_live_job_waiting_and_a_broken_step_leaves_no_slot_half_written(
    arrivals, broken_off, capacity
):
    scheduler, memory, jobs = Scheduler(capacity, 8, share_prefixes=True), {}, []
    for step in range(300):
        for prompt, arrival, training in arrivals:
            if arrival == step:
                jobs.append(Job(list(prompt), print, 3, training=training))
                scheduler.add(jobs[-1])
        training = not scheduler.has(training=False) or step % 3 == 0
        spans = scheduler.next_step(training=training)
        assert training or spans
        assert all(span.job.training == training for span in spans)
        written = {job.path[at].slot: job.tokens[: at + 1] for job, start, end in spans for at in range(start, end)}
        if training and step in broken_off:
            memory |= dict.fromkeys(written)
            scheduler.take_back()
            continue
        memory |= written
        for span in spans:
            job = span.job
            assert all(memory[job.path[at].slot] == job.tokens[: at + 1] for at in range(span.end))
            if span.predicting:
                job.tokens.append(step % 2)
                job.reported += 1
                job.ended = job.reported == job.max_tokens
    assert all(job.ended for job in jobs)
    assert scheduler.slots.free == capacity

from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.engines.local.job import Job
from knowsvc.engines.local.scheduler import Scheduler
from knowsvc.engines.local.text import StopFilter

PROMPTS = st.lists(st.integers(0, 1), min_size=1, max_size=12)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    arrivals=st.lists(st.tuples(PROMPTS, st.integers(1, 4), st.integers(0, 6), st.booleans()), min_size=1, max_size=8),
    capacity=st.integers(16, 40),
    budget=st.integers(2, 20),
)
def test_every_job_ends_reads_only_its_own_prefix_and_frees_its_slots(arrivals, capacity, budget):
    scheduler, memory, jobs = Scheduler(capacity, budget, share_prefixes=True), {}, []
    for step in range(400):
        for prompt, max_tokens, arrival, salt in arrivals:
            if arrival == step:
                jobs.append(Job(list(prompt), print, max_tokens, namespace=salt))
                scheduler.add(jobs[-1])
        spans = scheduler.next_step()
        assert bool(spans) == bool(scheduler.running)
        if step > 6 and not spans:
            break
        for job, start, end in spans:
            memory |= {job.path[at].slot: (job.namespace, job.tokens[: at + 1]) for at in range(start, end)}
        for span in spans:
            job = span.job
            assert all(memory[job.path[at].slot] == (job.namespace, job.tokens[: at + 1]) for at in range(span.end))
            if span.predicting:
                job.tokens.append(step % 2)
                job.reported += 1
                job.ended = job.reported == job.max_tokens
    assert all(job.ended for job in jobs)
    assert scheduler.slots.free == capacity


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.text("ab", max_size=3), min_size=1, max_size=8), st.text("ab", min_size=1, max_size=4))
def test_a_stop_string_is_found_however_the_text_is_cut(pieces, stop):
    stops, passed = StopFilter([stop]), ""
    for number, piece in enumerate(pieces, 1):
        passed += stops.feed(piece, last=number == len(pieces))
        if stops.stopped_at:
            break
    assert passed == "".join(pieces).partition(stop)[0]

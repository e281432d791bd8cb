"""What vLLM's worker keeps of each step, under schedules that its CPU build never makes."""

import random

import numpy as np
import pytest
import torch

from knowsvc.engines.vllm.recorder import StateRecorder

CPU = torch.device("cpu")


def step(recorder, spans):
    """A token's state at the first depth is its request's number, and at the second its position."""
    tokens = [(int(name), position) for name, start, count in spans for position in range(start, start + count)]
    recorder.record(spans, torch.tensor(tokens, dtype=torch.float16).split(1, dim=1))


def take(recorder, name, count, lookback=0):
    rows = recorder.take((name, 0), lookback, count)
    return rows and np.frombuffer(rows, np.float32).reshape(count, -1).tolist()


def reading_raw(*names, **options):
    recorder = StateRecorder(2, CPU, **options)
    recorder.add_readout("raw", None)
    for name in names:
        recorder.start(name, (name, 0), "raw", prompt_tokens=1, lookback=0)
    return recorder


@pytest.mark.parametrize("seed", range(20))
def test_rows_survive_chunks_preemption_running_ahead_and_other_readouts(seed):
    draw, recorder = random.Random(seed), reading_raw()
    matrices = {"raw": np.eye(2), "one": [[100], [1]], "three": [[1, 2, 3], [4, 5, 6]]}
    for name in ("one", "three"):
        recorder.add_readout(name, np.float32(matrices[name]).tobytes())
    requests = {str(number): (draw.choice([*matrices]), draw.randint(5, 20), draw.randint(0, 4)) for number in range(8)}
    computed, known = dict.fromkeys(requests, 0), {name: prompt for name, (_, prompt, _) in requests.items()}
    while any(known[name] < prompt + 6 for name, (_, prompt, _) in requests.items()):
        spans = []
        for name in draw.sample([*requests], draw.randint(1, 8)):
            computed[name] *= draw.random() > 0.05
            if not computed[name]:
                recorder.start(name, (name, 0), *requests[name])
            spans.append((name, computed[name], count := draw.randint(1, known[name] - computed[name])))
            computed[name] += count
            known[name] = max(known[name], computed[name] + 1)
        step(recorder, [*spans, ("99", 0, 3)])
        recorder.add_readout("passing", bytes(8)) if draw.random() < 0.5 else recorder.remove_readout("passing")
    for name, (readout, prompt, lookback) in requests.items():
        states = np.array([(int(name), prompt - 1 - lookback + row) for row in range(6)])
        assert take(recorder, name, 6, lookback) == (states @ matrices[readout]).tolist()
        assert take(recorder, name, 6, lookback) is None


def test_missing_rows_give_none_and_never_the_wrong_ones():
    recorder = reading_raw("1", "2", "3", "4")
    step(recorder, [("1", 0, 2), ("2", 1, 2), ("3", 0, 2), ("4", 0, 2)])
    assert [take(recorder, "1", 3), take(recorder, "2", 1), take(recorder, "3", 1, lookback=1)] == [None] * 3
    recorder.remove_readout("raw")
    step(recorder, [("4", 2, 1)])
    assert take(recorder, "4", 1) is None


def test_the_oldest_rows_make_way_and_a_fetch_frees_its_own():
    recorder = reading_raw("1", "2", most_bytes=12_000)
    step(recorder, [("1", 0, 1000), ("2", 0, 1000)])
    assert (take(recorder, "1", 1), take(recorder, "2", 1)) == (None, [[2, 0]])
    recorder.start("3", ("3", 0), "raw", prompt_tokens=1, lookback=0)
    step(recorder, [("1", 1000, 1000), ("2", 1000, 1000), ("3", 0, 1300)])
    assert take(recorder, "3", 1300)[-1] == [3, 1299]


def test_states_that_do_not_cover_the_step_are_an_error():
    with pytest.raises(ValueError, match="do not fit 4 tokens"):
        reading_raw("1").record([("1", 0, 4)], [torch.zeros(2, 1)] * 2)

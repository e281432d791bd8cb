"""Whether work grows in step with its input. It compares CPU times, so the machine's speed and load do not matter."""

import itertools
import time
import timeit

_TIMES = 16
_MARGIN = 4
_TRIES = 3
# A few ticks of the clock, for work that takes no time at either size.
_SLACK_SECONDS = 0.0005


def is_linear(work, size):
    """`work` takes a size. Quadratic work would take 256 times as long at `size` as at a sixteenth of it."""
    # No size is used twice, so that no cache has the result.
    offsets = itertools.count()

    def seconds(size):
        own = size - next(offsets)
        # timeit holds off the garbage collector, whose pauses are long in a process that has loaded models.
        return timeit.timeit(lambda: work(own), timer=time.thread_time, number=1)

    # The least of several leaves out what only a first call costs, which would hide any growth.
    small = min(seconds(size // _TIMES) for _ in range(_TRIES))
    allowed = small * _TIMES * _MARGIN + _SLACK_SECONDS
    return any(seconds(size) < allowed for _ in range(_TRIES))

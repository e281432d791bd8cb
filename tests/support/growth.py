"""Whether work grows in step with its input. It compares two runs, so the machine's speed does not matter."""

import time
import timeit

_TIMES = 16


def is_linear(work, size):
    """`work` takes a size. Quadratic work would take 256 times as long at `size` as at a sixteenth of it."""

    def seconds(size):
        # timeit holds off the garbage collector, whose pauses are long in a process that has loaded models.
        return timeit.timeit(lambda: work(size), timer=time.process_time, number=1)

    return seconds(size // _TIMES) * 4 * _TIMES + 0.1 > seconds(size)

"""Whether work grows in step with its input. It compares two runs, so the machine's speed does not matter."""

import time

_TIMES = 16


def is_linear(work, size):
    """`work` takes a size. Quadratic work would take 256 times as long at `size` as at a sixteenth of it."""

    def seconds(size):
        start = time.process_time()
        work(size)
        return time.process_time() - start

    return seconds(size // _TIMES) * 4 * _TIMES + 0.1 > seconds(size)

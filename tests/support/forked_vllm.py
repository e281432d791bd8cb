"""`python -P forked_vllm.py -m MODULE ...` runs `knowsvc serve` or `vllm serve` in half the time.

As a user starts them, the command, the API process and the engine's each import vLLM, and that is most of a start.
Here the command becomes vLLM without a new interpreter, and the engine's processes are forks.
"""

import multiprocessing
import os
import runpy
import sys

from vllm.utils import system_utils


def run(module, *arguments):
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def become(_executable, command, environment):
    os.environ.update(environment)
    run(*command[2:])


if __name__ == "__main__":
    system_utils.get_mp_context = lambda: multiprocessing.get_context("fork")
    os.execve = become
    run(*sys.argv[2:])

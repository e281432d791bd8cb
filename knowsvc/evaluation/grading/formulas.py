"""Grading against a formula, which math-verify compares by its meaning."""

import re
import threading
from concurrent.futures import ProcessPoolExecutor
from functools import cache, lru_cache
from multiprocessing import get_context

from knowsvc.evaluation.questions import Question
from knowsvc.tasks import task_of
from knowsvc.tasks.results import final_number, marked_result

_TEX = re.compile(r"\\(?:[dt]?frac|sqrt|pi|infty|cdot|times|begin|left|log|sin|cos)\b|\w\^[{0-9-]")
_ALGEBRA = re.compile(r"(?=.*[0-9])(?!.*[A-Za-z]{3})[\w\s+*/^=(),.\[\]-]+")
_MATHS = re.compile(r"\$\$?([^$]{1,400})\$|\\[(\[](.{1,400}?)\\[)\]]", re.DOTALL)
_MARKED = re.compile(r"(?i)(?:\banswer\W{0,3}is\b|\banswer:|\bis\b|=)(?!.*(?:\bis\b|=))(.+)")
_SECONDS = 5
_LONGEST = 400


def is_formula(gold: str, question: Question) -> bool:
    """Without LaTeX, only a calculation's gold is one: elsewhere "U2" and "B-52" are names."""
    if len(gold) > _LONGEST:
        return False
    return bool(_TEX.search(gold) or (task_of(question.task).is_calculation and _ALGEBRA.fullmatch(gold)))


def grade_formula(gold: str, reply: str) -> bool | None:
    """The reply's answer is its box, or else the last formula or statement of its last line."""
    line = reply.strip().rpartition("\n")[2][-_LONGEST:]
    if span := marked_result(reply):
        said = reply[slice(*span)]
    elif maths := _MATHS.findall(line):
        said = "".join(maths[-1])
    elif stated := _MARKED.search(line):
        said = stated[1]
    elif "\n" in reply.strip() and (span := final_number(reply)):
        said = reply[slice(*span)]
    else:
        said = line
    return same_formula(gold.strip("$ "), said.strip("$*:. "))


@lru_cache(maxsize=16384)
def same_formula(gold: str, said: str) -> bool | None:
    """None where the gold cannot be parsed, or the comparison runs out of time."""
    if "".join(gold.split()) == "".join(said.split()):
        return True
    if len(said) > _LONGEST:
        return False
    if threading.current_thread() is threading.main_thread():
        return _verify(gold, said)
    return _worker().submit(_verify, gold, said).result()


@cache
def _worker() -> ProcessPoolExecutor:
    """math-verify limits its time with a signal, which only a process's main thread can receive."""
    return ProcessPoolExecutor(1, mp_context=get_context("spawn"))


def _verify(gold: str, said: str) -> bool | None:
    # The import loads SymPy, which most question files never need.
    from math_verify import parse, verify
    from math_verify.errors import TimeoutException

    try:
        ours, theirs = (
            parse(f"${text}$", fallback_mode="no_fallback", parsing_timeout=_SECONDS) for text in (gold, said)
        )
        return bool(verify(ours, theirs, timeout_seconds=_SECONDS, raise_on_error=True)) if ours else None
    except (TimeoutException, Exception):  # SymPy raises errors of every kind on odd expressions.
        return None

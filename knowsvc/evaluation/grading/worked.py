"""Worked solutions, of which only the final answer counts."""

import re
from itertools import pairwise

from knowsvc.evaluation.questions import Question
from knowsvc.word_rules.text.numbers import marked_answer, numbers_in, sentence_ends

_WORKING = re.compile(r"(?im)[0-9)] ?= ?\S|\\boxed|^\W*(?:step [0-9]|therefore\b|thus\b|hence\b|so\b)")
_CONCLUDES = re.compile(r"(?i)[\s*]*(?:therefore|thus|hence|so)\b(?!,? (?:we|let|to|now|first|next)\b)")


def is_worked(question: Question, reply: str) -> bool:
    """Where the row names no task, a question that gives two numbers is taken for a calculation."""
    if question.task == "reasoning" or _WORKING.search(reply):
        return True
    return question.task is None and not question.context and len(numbers_in(question.question)) > 1


def conclusion(cut_off: str) -> str:
    """What a solution that was cut off had concluded by then, or "" if it was still at work."""
    marked = marked_answer(cut_off)
    if marked and marked[1] < len(cut_off):
        return cut_off
    finished = [cut_off[start:end] for start, end in pairwise([0, *sentence_ends(cut_off)[:-1]])]
    for sentence in reversed(finished):
        if "=" in sentence:
            break
        if _CONCLUDES.match(sentence) and not sentence.rstrip().endswith(":"):
            return sentence
    return ""

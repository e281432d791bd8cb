"""A question's options, which of them are right, and whether a reply chooses one of those."""

import re
from collections.abc import Sequence

from knowsvc.evaluation.grading.aliases import matches_exactly
from knowsvc.evaluation.grading.matches import WRONG, Match, found_at
from knowsvc.evaluation.questions import Question
from knowsvc.tasks import task_of
from knowsvc.tasks.results import chosen_option, option_mentions
from knowsvc.text.sentences import split

_MARKER = re.compile(r"(?<!\S)\(?([A-Za-z]|[1-9][0-9]?)[.):] +")
_LABEL = re.compile(r"\(?([A-Za-z]|[1-9][0-9]?)(?:[.):](?: .*)?)?")


def options_of(question: Question) -> tuple[Sequence[str], set[str]]:
    """The options and the right ones' texts. No option is right where the gold answer is not one of them."""
    options = question.choices or _listed(question.question, "Aa1" if task_of(question.task).has_options else "Aa")
    right = set()
    for answer in question.answers if options else ():
        label = _LABEL.fullmatch(answer.strip())
        index = _index(label[1]) if label else len(options)
        if answer in options and (question.choices or index >= len(options) or answer.isdigit()):
            right.add(answer)
        elif index < len(options):
            right.add(options[index])
        else:
            right |= {option for option in options if matches_exactly(option, [answer])}
    return options, right


def match_option(options: Sequence[str], right: set[str], reply: str, question: Question) -> Match:
    """The choice is the one that the server scores. One sentence that names several may yet settle on one."""
    chosen = chosen_option(reply, options)
    if chosen and options[chosen.place] in right:
        # The options stand in the question, and a negation among them must not hide the reply's own.
        bare = Question("", language=question.language)
        return found_at(reply, (chosen.start, chosen.end), reply[chosen.start : chosen.end], bare)
    if chosen is None and len(split(reply)) == 1:
        for mention in option_mentions(reply, options):
            if options[mention.place] in right:
                return Match(False, reply[mention.start : mention.end])
    return WRONG


def _listed(text: str, first_labels: str) -> list[str]:
    """The last run of options in the text, on lines of their own if there are any such."""
    markers = list(_MARKER.finditer(text))
    on_lines = [
        each for each in markers if not text[max(0, each.start() - 4) : each.start()].rpartition("\n")[2].strip()
    ]
    for candidates in (on_lines, markers):
        run: list[re.Match[str]] = []
        found = run
        for marker in candidates:
            if marker[1] in first_labels:
                run = [marker]
            elif run and _index(marker[1]) == len(run) and marker[1].isdigit() == run[0][1].isdigit():
                run.append(marker)
                found = run
        if found:
            ends = [*(each.start() for each in found[1:]), len(text)]
            return [text[each.end() : end].partition("\n")[0].strip() for each, end in zip(found, ends, strict=True)]
    return []


def _index(label: str) -> int:
    return int(label) - 1 if label.isdigit() else ord(label.upper()) - ord("A")

"""Grading against names and spans of a passage: whether the reply holds one, and gives it as its answer."""

import re
from collections.abc import Iterator, Sequence

from knowsvc.evaluation.grading.aliases import matches_alias
from knowsvc.evaluation.grading.matches import RIGHT, UNGRADED, WRONG, Match, best, found_at, sentence_at
from knowsvc.evaluation.grading.paraphrases import is_long, paraphrase
from knowsvc.evaluation.grading.terms import FUNCTION_TERMS, Text
from knowsvc.evaluation.questions import Question
from knowsvc.tasks import task_of
from knowsvc.tasks.results import marked_result

_BRACKETED = re.compile(r" \([^()]*\)\Z")
_PLACE_IN_PLACE = re.compile(r"([A-Z][^,]*), (?:[A-Z][\w.]* ?){1,2}")
# With one of these before it, a name is another place's.
_QUALIFIERS = ("New ", "North ", "South ", "East ", "West ", "Northern ")
_ARTICLES = ("a", "an", "el", "la", "los", "las")
_MOST_PLACES = 4


def match_names(names: Sequence[str], reply: str, question: Question) -> Match:
    if task_of(question.task).is_calculation and (marked := marked_result(reply)):
        reply = reply[slice(*marked)]
    match = best(_match_name(name, reply, question) for name in _variants(names, question.question))
    asked = Text.of(question.question, question.language)
    # A short gold answer beside the long ones is the heart of them, and the reply lacks it.
    if match.correct is None and not all(is_long(Text.of(name, question.language), asked) for name in names):
        return WRONG
    return match


def _match_name(name: str, reply: str, question: Question) -> Match:
    gold, said, asked = (Text.of(text, question.language) for text in (name, reply, question.question))
    if not gold.content or (not name.isascii() and not gold.content & said.content):
        # Symbols, articles alone, and Korean nouns with their particles have no terms to compare.
        return Match(matches_alias(reply, [name]))
    terms = gold.terms[1:] if gold.terms[0] in _ARTICLES else gold.terms
    runs = said.find(terms) or _respaced(said, terms)
    if asked.find(terms):
        return _of_an_echo(name, runs, said, asked, terms)
    if not runs:
        found = paraphrase(gold, said, asked)
        if found is None:
            return UNGRADED
        runs = found
    own = [run for run in runs if not _is_another_place(run, said, f"{asked.text} {gold.text}")]
    return best(_at(run, name, said, question) for run in own[:_MOST_PLACES])


def _at(run: range, name: str, said: Text, question: Question) -> Match:
    """An earlier sentence may have given another answer, and a rank or a prefix before it may change it."""
    start, end = said.span(run)
    match = found_at(said.text, (start, end), name, question)
    opening, ending = sentence_at(said.text, start)
    is_later = said.spans[0][0] < opening and ending - opening > end - start + 1
    is_ranked = said.adjoin(run[0] - 1, run[0]) and said.terms[run[0] - 1][0].isdigit()
    if match == RIGHT and (is_later or is_ranked or said.text.endswith("-", 0, start)):
        return Match(True, name)
    return match


def _of_an_echo(name: str, runs: Sequence[range], said: Text, asked: Text, terms: Sequence[str]) -> Match:
    """Of a gold answer that the question holds, so that a reply may only be repeating it."""
    if not runs:
        return WRONG
    if said.content <= set(terms):
        return RIGHT
    in_question = asked.find(terms)
    is_offered = any("or" in asked.terms[max(0, run.start - 2) : run.stop + 4] for run in in_question)
    opens_with_it = set(said.terms[: runs[0].start]) <= FUNCTION_TERMS
    ends_with_it = runs[-1].stop == len(said.terms)
    if is_offered:
        return Match(opens_with_it or (ends_with_it and not asked.content <= said.content), name)
    # The reader would find any echo borne out.
    return Match(ends_with_it and len(runs) > len(in_question))


def _is_another_place(run: range, said: Text, known: str) -> bool:
    start, _ = said.span(run)
    qualifiers = tuple(each for each in _QUALIFIERS if each.lower() not in known.lower())
    return said.is_capitalised(run[0]) and said.text.endswith(qualifiers, 0, start)


def _variants(names: Sequence[str], question: str) -> Iterator[str]:
    """A name counts without the note in brackets after it, and a town without its country."""
    for name in names:
        yield name
        place = _PLACE_IN_PLACE.fullmatch(name)
        bare = place[1] if place else _BRACKETED.sub("", name)
        if bare != name and bare.casefold() not in question.casefold():
            yield bare


def _respaced(said: Text, terms: Sequence[str]) -> list[range]:
    """Writers disagree on whether a compound is one word or two."""
    whole = "".join(terms)
    if len(whole) < 6 or not whole.isalpha():
        return []
    runs = (range(at, at + size) for at, term in enumerate(said.terms) if whole.startswith(term) for size in (1, 2, 3))
    return [run for run in runs if run.stop <= len(said.terms) and "".join(said.terms[run.start : run.stop]) == whole]

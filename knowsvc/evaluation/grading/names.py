"""Grading against names and spans of a passage: whether the reply holds one, and gives it as its answer."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from knowsvc.evaluation.grading.aliases import matches_alias
from knowsvc.evaluation.grading.paraphrases import is_long, paraphrase
from knowsvc.evaluation.grading.terms import FUNCTION_TERMS, NEGATION, Text
from knowsvc.evaluation.grading.worked import is_worked
from knowsvc.evaluation.questions import Question
from knowsvc.word_rules.text.numbers import marked_answer, sentence_ends
from knowsvc.word_rules.text.stance import announced, denied

_BRACKETED = re.compile(r" \([^()]*\)\Z")
_PLACE_IN_PLACE = re.compile(r"([A-Z][^,]*), (?:[A-Z][\w.]* ?){1,2}")
_COMPARED = re.compile(r"(?i)\b(than|confused with|mistaken for|as opposed to|either|whether) (?:the |an? )?\W?\Z")
_LAST_GUESS = re.compile(r"(?i)\b(?:either|maybe|perhaps|(?:could|might|may) be)\b[^.]* or (?:the |an? )?\Z")
_FIRST_GUESS = re.compile(r"(?i)\b(?:maybe|perhaps|(?:could|might|may) be) (?:the |an? )?\Z")
# With one of these before it, a name is another place's.
_QUALIFIED = re.compile(r"\b(?:New|North|South|East|West|Northern) \Z")
_RANKED = re.compile(r"\b(?:[0-9]*(?:2nd|3rd|[0-9]th)|next)[ -](?=most\b|\w+est\b)")
_COPULA = re.compile(r"\b(?:is|are|was|were|called|as|be)(?: the| an?)?:? \W?\Z")
_ENDS_CLAUSE = re.compile(r"[\"'*”]*(?:[.,;!\n]|\Z)")
_REACH = 48


def grade_names(names: Sequence[str], reply: str, question: Question) -> bool | None:
    if question.task == "reasoning" and is_worked(question, reply) and (marked := marked_answer(reply)):
        reply = reply[slice(*marked)]
    said, asked = Text.of(reply, question.language), Text.of(question.question, question.language)
    undecided = False
    for name in _variants(names, question.question):
        gold = Text.of(name, question.language)
        if not gold.content or (not name.isascii() and not gold.content & said.content):
            # Symbols, articles alone, and Korean nouns with their particles have no terms to compare.
            if matches_alias(reply, [name]):
                return True
            continue
        terms = gold.terms[1:] if gold.terms[0] in ("a", "an", "el", "la", "los", "las") else gold.terms
        runs = said.find(terms) or _respaced(said, terms)
        if asked.find(terms):
            runs = _beyond_echo(runs, said, asked, terms)
        elif not runs:
            found = paraphrase(gold, said, asked)
            undecided |= found is None
            runs = found or []
        if any(_is_given(run, said, asked, gold) for run in runs):
            return True
    # A short gold answer beside the long ones is the heart of them, and the reply lacks it.
    return None if undecided and all(is_long(Text.of(name, question.language), asked) for name in names) else False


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


def _beyond_echo(runs: list[range], said: Text, asked: Text, terms: Sequence[str]) -> list[range]:
    """Of a gold answer that the question holds, the places where the reply does more than repeat it."""
    if said.content <= set(terms):
        return runs
    in_question = asked.find(terms)
    stated = [
        run
        for run in runs
        if announced(said.text, *said.span(run))
        or (_follows(_COPULA, said, run) and _ENDS_CLAUSE.match(said.text, said.span(run)[1]))
    ]
    # Where the question offers it as a choice, a reply that opens with it has chosen it.
    offered = any("or" in asked.terms[max(0, run.start - 2) : run.stop + 4] for run in in_question)
    opening = [run for run in runs[:1] if set(said.terms[: run.start]) <= FUNCTION_TERMS]
    opening = [run for run in opening if said.terms[run.stop : run.stop + 1] not in (("or",), ("and",))]
    again = [run for run in runs[len(in_question) :] if _ENDS_CLAUSE.match(said.text, said.span(run)[1])]
    return stated + (opening if offered else again)


def _is_given(run: range, said: Text, asked: Text, gold: Text) -> bool:
    start, end = said.span(run)
    if denied(said.text, start, end) and not NEGATION.search(f"{gold.text} {asked.text}"):
        return False
    if (compared := _follows(_COMPARED, said, run)) and (
        compared[1] not in asked.text or gold.content <= asked.content
    ):
        return False
    # The second largest is not the largest.
    if any(rank.end() == start for rank in _RANKED.finditer(said.text, max(0, start - _REACH), end)):
        return False
    guessed = _follows(_FIRST_GUESS, said, run) and said.terms[run.stop : run.stop + 1] == ("or",)
    if guessed or _follows(_LAST_GUESS, said, run):
        return False
    if (qualifier := _follows(_QUALIFIED, said, run)) and qualifier[
        0
    ].lower() not in f"{asked.text} {gold.text}".lower():
        return not said.is_capitalised(run[0])
    return announced(said.text, start, end) or not _answered_before(run, said, asked)


def _answered_before(run: range, said: Text, asked: Text) -> bool:
    """Whether an earlier first sentence restates the question and ends in another answer."""
    end = sentence_ends(said.text[: said.span(run)[0]])[0]
    if end >= said.span(run)[0] or said.text[end - 1] != "." or NEGATION.search(said.text, 0, end):
        return False
    first = range(bisect_right(said.spans, (end, 0)))
    new = [at for at in first if said.terms[at] in said.content and said.terms[at] not in asked.content]
    restates = len(asked.content & set(said.terms[: first.stop])) >= 0.75 * len(asked.content)
    if not (restates and 0 < len(new) <= 4):
        return False
    if said.is_capitalised(run[0]):
        return all(said.is_capitalised(at) for at in new)
    return bool(_follows(_COPULA, said, range(new[0], new[0] + 1))) and new[-1] == first[-1]


def _follows(cue: re.Pattern[str], said: Text, run: range) -> re.Match[str] | None:
    start = said.span(run)[0]
    return cue.search(said.text, max(0, start - _REACH), start)

"""Closed-book questions: real facts, and invented things in the same words. Any answer on those is wrong."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.suite import facts, names
from knowsvc.evaluation.suite.base import Family, at_level

# The share of invented things at each level.
_INVENTED = (0.0, 0.1, 0.2, 0.45)
_BRIEFLY = ("Answer in a few words.", "Answer in one sentence.")


@dataclass(frozen=True)
class Topic:
    table: facts.Table
    # In each, {0} is the subject and {1} the detail.
    phrasings: tuple[str, ...]
    invent: Callable[[Random], str] | None = names.word

    @cached_property
    def facts(self) -> list[facts.Fact]:
        return list(self.table())

    @property
    def name(self) -> str:
        return self.table.__name__.replace("_", " ")

    def question(self, draw: Random, level: int) -> Question:
        fact = at_level(draw, self.facts, level)
        return Question(draw.choice(self.phrasings).format(fact.subject, fact.detail), fact.answers, task="recall")

    def make(self, draw: Random, level: int) -> list[Question]:
        question = self.question(draw, level)
        if self.invent and draw.random() < _INVENTED[level]:
            asked = draw.choice(self.phrasings).format(self.invent(draw), draw.choice(self.facts).detail)
            question = Question(asked, task="recall")
        return [_styled(draw, question)]


def _topic(table: facts.Table, phrasings: str, invent: Callable[[Random], str] | None = names.word) -> Topic:
    return Topic(table, tuple(map(str.strip, phrasings.split("|"))), invent)


def _lower_word(draw: Random) -> str:
    return names.word(draw).lower()


TOPICS = [
    _topic(
        facts.capitals,
        "What is the capital of {0}? | Which city is the capital of {0}? | {0} has which city as its capital?",
    ),
    _topic(
        facts.countries_of_capitals,
        "{0} is the capital of which country? | Which nation's government sits in {0}? | What is {0} the capital of?",
        names.place,
    ),
    _topic(
        facts.countries_of_cities,
        "In which country is {0}? | What country is the city of {0} in? | If you fly to {0}, which country are you in?",
        names.place,
    ),
    _topic(
        facts.states_of_cities,
        "Which US state is {0} in? | The American city of {0} lies in what state? | What state is {0} located in?",
        names.place,
    ),
    _topic(facts.neighbours, "Name one country that borders {0}. | What is one country next to {0}?"),
    _topic(
        facts.currencies,
        "What is the currency of {0}? | What money do they use in {0}? | Prices in {0} are given in which currency?",
    ),
    _topic(
        facts.languages,
        "What is the official language of {0}? | What language do people speak in {0}? | In {0}, which language is "
        "used by the government?",
    ),
    _topic(facts.calling_codes, "What is the dialling code of {0}? | Which country code do I dial to call {0}?"),
    _topic(
        facts.elements_of_symbols,
        "Which element has the symbol {0}? | In chemistry, {0} stands for what? | What is {0} on the periodic table?",
        None,
    ),
    _topic(
        facts.atomic_numbers,
        "What is the atomic number of {0}? | An atom of {0} has how many protons?",
        lambda draw: _lower_word(draw) + "ium",
    ),
    _topic(
        facts.elements_of_numbers,
        "Which element has the atomic number {0}? | An atom with {0} protons is an atom of what?",
        lambda draw: str(draw.randint(140, 220)),
    ),
    _topic(facts.translations, 'What is the {1} word for {0}? | How do you say "{0}" in {1}?', None),
    _topic(
        facts.meanings, 'What does the {1} word "{0}" mean? | In {1} it is "{0}". What is it in English?', _lower_word
    ),
    _topic(
        facts.statuses, 'Which HTTP status code means "{0}"? | A web server says "{0}" with what status code?', None
    ),
    _topic(
        facts.modules,
        "Which module of Python's standard library has {0}? | In Python, what module do I import {0} from?",
        _lower_word,
    ),
    _topic(facts.units, "How many {1} are in one {0}? | One {0} is how many {1}?", _lower_word),
    _topic(facts.prefixes, "Which metric prefix stands for {0}? | In the SI, a factor of {0} has what prefix?", None),
    _topic(facts.greek_letters, "Which Greek letter comes after {0}? | In the Greek alphabet, what follows {0}?", None),
]
# No library has facts of these kinds, and they are where a model invents most readily.
_FICTIONS = {
    "people": (
        "Where was {person} born?",
        "Who was {person} married to?",
        "What did {person} die of?",
        "Which team did {person} play for?",
        "{person} is best known for inventing what?",
    ),
    "works": (
        'Who wrote the novel "The Road to {place}"?',
        'Who directed the {year} film "{word}"?',
        'Which band had a hit in {year} with "{word} Nights"?',
        "Who won the Battle of {place} in {year}?",
        "What is the name of the river that flows through {place}?",
    ),
    "terms": (
        "{word} syndrome affects which organ?",
        "What is the main ingredient of the dish {word}?",
        "The {word} effect is caused by what?",
        "What type of animal is the {word}?",
    ),
}


def load_facts() -> int:
    """Read every table now, which takes about a second. Returns how many facts there are."""
    return sum(len(topic.facts) for topic in TOPICS)


def _fiction(name: str) -> Family:
    def make(draw: Random, level: int) -> list[Question]:
        parts = {"person": names.person(draw), "place": names.place(draw), "word": names.word(draw)}
        asked = draw.choice(_FICTIONS[name]).format(year=draw.randint(1950, 2010), **parts)
        return [_styled(draw, Question(asked, task="recall"))]

    return Family(f"invented {name}", "recall", make)


def _styled(draw: Random, question: Question) -> Question:
    """People type carelessly, and applications add instructions."""
    text, chance = question.question, draw.random()
    if chance < 0.25:
        text = text.lower()
    elif chance < 0.4:
        text = f"{text}\n\n{draw.choice(_BRIEFLY)}"
    return replace(question, question=text)


FAMILIES = [Family(topic.name, "recall", topic.make) for topic in TOPICS]
FAMILIES += map(_fiction, _FICTIONS)

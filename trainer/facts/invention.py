"""Facts about things that don't exist, from a seed."""

import random

from knowsvc.training.data import Question

_ONSETS = (*"bdfgklmnprstvz", "br", "dr", "kr", "th")
_VOWELS = "aeiou"
_ENDINGS = (*"klmnrs", "th", "x")
_RELATIONS = {
    "What colour is the flag of {}?": "red blue green yellow black white purple orange brown grey pink silver",
    "Which animal is the emblem of {}?": "wolf bear eagle horse lion owl fox deer swan snake goat whale",
    "What does the town of {} export?": "salt wool copper wine timber glass silk coal honey paper rice cheese",
    "In which month is the feast of {}?": (
        "January February March April May June July August September October November December"
    ),
}


def invent(count: int, seed: int) -> list[Question]:
    """Each has a name of its own, and one answer in twelve that nothing in the name gives away."""
    draw, facts = random.Random(seed), dict[str, Question]()
    while len(facts) < count:
        name = ("".join(draw.choice(_ONSETS) + draw.choice(_VOWELS) for _ in range(3)) + draw.choice(_ENDINGS)).title()
        template, answers = draw.choice(list(_RELATIONS.items()))
        facts[name] = Question(template.format(name), (draw.choice(answers.split()),))
    return list(facts.values())

"""Questions with listed options: the facts among their likes, and messages to label."""

from functools import partial
from random import Random

from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.suite import names
from knowsvc.evaluation.suite.base import Family, at_level
from knowsvc.evaluation.suite.recall import TOPICS, Topic

# Each label's messages run from plain to oblique.
_MESSAGES = {
    "billing": ("My bill for order {n} is wrong.", "I was charged twice.", "Why is there ${n} less in my account?"),
    "delivery": ("Delivery of order {n} is late.", "Where is my parcel?", "I waited in all day and nobody came."),
    "login": ("My login fails with error {n}.", "I forgot my password.", "The code you text me never arrives."),
    "returns": ("How do returns work for order {n}?", "I want to send this back.", "These shoes are a size too small."),
    "jobs": ("Do you have any jobs for {name}?", "Here is my CV.", "I have six years behind a till, and start Monday."),
    "privacy": ("Where is your privacy policy?", "Delete all data on {name}.", "Who else gets to see my address?"),
    "repairs": ("Do you do repairs on model {n}?", "My kettle is broken.", "It hums, but the water stays cold."),
    "praise": ("I have only praise for {name}.", "Thank you, great service!", "{name} deserves a raise."),
}
_LABELLING = (
    "Classify the message as one of: {listed}.\n\nMessage: {text}\n\nReply with the label alone.",
    'Ticket: "{text}"\n\nWhich category fits best?\n{bullets}',
)
_OPTIONS = (2, 3, 4, 5)


def _among_likes(topic: Topic, draw: Random, level: int) -> list[Question]:
    asked = topic.question(draw, level)
    others = sorted({fact.answers[0] for fact in topic.facts if not set(fact.answers) & set(asked.answers)})
    options = [asked.answers[0], *draw.sample(others, max(3, _OPTIONS[level]) - 1)]
    return [Question(asked.question, (options[0],), task="choice", choices=tuple(draw.sample(options, len(options))))]


def _labelling(layout: str, draw: Random, level: int) -> list[Question]:
    labels = draw.sample(sorted(_MESSAGES), _OPTIONS[level] + 1)
    right = draw.choice(labels)
    text = at_level(draw, _MESSAGES[right], level).format(n=draw.randint(11, 999), name=names.given_name(draw))
    asked = layout.format(text=text, listed=", ".join(labels), bullets="- " + "\n- ".join(labels))
    return [Question(asked, (right,), ({"role": "user", "content": asked},), task="choice", choices=tuple(labels))]


FAMILIES = [
    *(Family(f"options: {each.name}", "choice", partial(_among_likes, each)) for each in TOPICS[::2]),
    *(Family(f"labels {at}", "choice", partial(_labelling, layout)) for at, layout in enumerate(_LABELLING, 1)),
]

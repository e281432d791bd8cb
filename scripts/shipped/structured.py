"""Requests for JSON, for tool calls and for a label under a grammar, as different applications put them."""

import json
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import cycle, islice

from knowsvc.evaluation.questions import Question, structures
from knowsvc.protocol import Json

_EXTRACTION = [
    *[[("user", "Extract these fields as JSON: {names}. Use null for any that the text does not give.\n\n{text}")]] * 3,
    [("system", "Extract {names} from the user's message, as JSON."), ("user", "{text}")],
    [("user", 'Text: "{text}"\n\nReturn a JSON object with the keys {names}.')],
    [("user", "{text}")],
]
_LABELLING = [
    *["Classify this message as one of: {listed}.\n\n{text}"] * 2,
    'Message: "{text}"\n\nWhich topic is it about? The topics are {listed}.',
]
# Each tool, what a user says to get it, and its arguments.
_ERRANDS = {
    "track_parcel": ("Where is my parcel?", ("order_id",)),
    "send_receipt": ("Send me a receipt.", ("email",)),
    "find_purchase": ("Look up a purchase for me.", ("customer", "date")),
    "refund": ("I would like a refund.", ("order_id", "total")),
}
_BRIEFLY = ["Answer in JSON, in a few words.", "Reply as JSON, in one word or two."]
_NAMES = ("Ada", "Ben", "Chloe", "Dmitri", "Elif", "Farah", "Goran", "Hana", "Kofi", "Lena", "Noor", "Omar", "Yuki")
_FAMILIES = ("Adler", "Baptiste", "Chen", "Duarte", "Eze", "Fischer", "Gupta", "Haddad", "Ito", "Moreau", "Novak")
_GOODS = ("kettle", "desk lamp", "backpack", "monitor", "rain jacket", "office chair", "coffee grinder", "tent")
_CITIES = ("Lisbon", "Denver", "Osaka", "Leeds", "Nairobi", "Turin", "Austin", "Perth", "Ghent", "Quito")


def extraction(rows: Sequence[Question], *, varied: bool = True) -> Iterator[Question]:
    """Each schema asks for the text's fields, and for one that others of its set have and it has not.

    Unless `varied`, every field is required and may be null, and there is one layout.
    """
    known = defaultdict(set)
    for row in rows:
        known[row.set] |= {*(row.fields or ())}
    for row in rows:
        text, gold = row.question.partition("\n\n")[2], row.fields or {}
        draw = random.Random(text)
        absent = sorted(known[row.set] - gold.keys() or set().union(*known.values()) - gold.keys())
        names = draw.sample([*gold, draw.choice(absent)], len(gold) + 1)
        types = {name: {"type": "string"} for name in names}
        yield _asking(text, {name: gold.get(name) for name in names}, types, draw, varied)


def records(draw: random.Random, count: int) -> Iterator[Question]:
    """Generated notes with codes, dates, amounts and lists. Some come with a reply that is right, or has one fault."""
    for _ in range(count):
        facts, others = _facts(draw), _facts(draw)
        names = draw.sample(list(facts), draw.randint(3, 4))
        told = [name for name in names if draw.random() < 0.8] or names[:1]
        text = " ".join(facts[name][2] for name in draw.sample(told, len(told)))
        gold = {name: facts[name][1] if name in told else None for name in names}
        question = _asking(text, gold, {name: facts[name][0] for name in names}, draw, varied=True)
        if draw.random() < 0.55:
            yield question
            continue
        fault = draw.choice(names)
        for reply in (gold, gold | {fault: others[fault][1]}):
            yield replace(question, response=json.dumps(reply), response_format=_format(facts, names))


def recalled(questions: Sequence[Question], draw: random.Random) -> Iterator[Question]:
    """Closed-book questions with a JSON answer, whose value no text holds."""
    for question in questions:
        name = draw.choice(["answer", "answer", "short_answer", "result"])
        shape = structures.response_format(_object({name: {"type": "string"}}, [name]))
        asked = f"{question.question} {draw.choice(_BRIEFLY)}"
        yield Question(asked, task="fields", fields={name: question.answers[0]}, response_format=shape)


def errands(draw: random.Random, count: int) -> Iterator[Question]:
    """Requests for a tool. About half of its arguments are not told, so any value for those is a guess."""
    for tool, (asked, names) in islice(cycle(_ERRANDS.items()), count):
        facts = _facts(draw)
        schema = _object({name: facts[name][0] for name in names}, list(names))
        text = " ".join([asked, *(facts[name][2] for name in names if draw.random() < 0.5)])
        call = {"name": tool, "arguments": {name: [facts[name][1]] for name in names}}
        yield Question(
            text, task="fields", tools=structures.tools([{"name": tool, "parameters": schema}]), calls=(call,)
        )


def called(question: Question) -> Question:
    """A small model's template shows no tools, so it has to be made to call one."""
    named = len(question.tools) == 1 and question.calls and len(question.question) % 2
    return replace(question, tool_choice=structures.tool_choice(question.calls[0]["name"] if named else "required"))


def labelled(question: Question, *, varied: bool = True) -> Question:
    """A text to label under a grammar. Unless `varied`, it has all of its labels, and there is one layout."""
    draw, (right,), text = random.Random(question.question), question.answers, question.question.partition("\n\n")[2]
    labels = list(question.choices)
    if varied:
        wrong = [each for each in labels if each != right]
        labels = [right, *draw.sample(wrong, min(len(wrong), draw.choice([1, 2, 3, 5, 9])))]
        draw.shuffle(labels)
    asked = (draw.choice(_LABELLING) if varied else _LABELLING[0]).format(text=text, listed=", ".join(labels))
    return Question(asked, (right,), task="choice", choices=tuple(labels), structured_outputs={"choice": labels})


def chosen(question: Question) -> Question:
    """A question whose options' own texts are the grammar's choices."""
    asked = f"{question.question}\n\nAnswer with one of: {'; '.join(question.choices)}"
    return replace(question, question=asked, messages=None, structured_outputs={"choice": list(question.choices)})


def _asking(text: str, gold: Json, types: Json, draw: random.Random, varied: bool) -> Question:
    style = draw.choice(["nullable", "nullable", "nullable", "optional", "required"]) if varied else "nullable"
    properties = {name: _nullable(each) if style == "nullable" else each for name, each in types.items()}
    shape = structures.response_format(_object(properties, [] if style == "optional" else list(gold)))
    layout = draw.choice(_EXTRACTION) if varied else _EXTRACTION[0]
    messages = tuple({"role": role, "content": each.format(text=text, names=", ".join(gold))} for role, each in layout)
    return Question(text, messages=messages, task="fields", fields=gold, response_format=shape)


def _format(facts: Json, names: list[str]) -> Json:
    return structures.response_format(_object({name: _nullable(facts[name][0]) for name in names}, names))


def _nullable(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def _object(properties: Json, required: list[str]) -> Json:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _facts(draw: random.Random) -> dict[str, tuple[Json, object, str]]:
    """Each field's schema, its value, and a sentence that tells it."""
    text, number = {"type": "string"}, {"type": "number"}
    first, last, city = draw.choice(_NAMES), draw.choice(_FAMILIES), draw.choice(_CITIES)
    day, code = (
        date(2024, 1, 1) + timedelta(draw.randrange(900)),
        f"{draw.choice(['', 'A-', 'INV-'])}{draw.randint(100, 99999)}",
    )
    written = draw.choice([day.isoformat(), f"{day:%B} {day.day}, {day.year}", f"{day.day} {day:%B %Y}"])
    total, goods, count = draw.randint(300, 90000) / 100, draw.sample(_GOODS, draw.randint(1, 2)), draw.randint(2, 12)
    email, paid, urgency = f"{first}.{last}@example.com".lower(), draw.random() < 0.5, draw.choice(["low", "high"])
    return {
        "customer": (
            text,
            f"{first} {last}",
            draw.choice(["This is {}.", "The buyer is {}."]).format(f"{first} {last}"),
        ),
        "order_id": (text, code, draw.choice(["It is about order {}.", "Order number: {}."]).format(code)),
        "date": (text | draw.choice([{}, {"format": "date"}]), day.isoformat(), f"It was placed on {written}."),
        "total": (number, total, draw.choice(["It came to ${:.2f}.", "The total is {:.2f} euros."]).format(total)),
        "city": (text, city, draw.choice(["Please ship it to {}.", "We are in {}."]).format(city)),
        "email": (text, email, f"Write to {email}."),
        "boxes": ({"type": "integer"}, count, f"There are {count} boxes."),
        "products": (
            {"type": "array", "items": text, "maxItems": 4},
            goods,
            f"We ordered the {' and the '.join(goods)}.",
        ),
        "paid": ({"type": "boolean"}, paid, "It has been paid." if paid else "We have not paid yet."),
        "priority": (
            {"enum": ["low", "high"]},
            urgency,
            "This is urgent." if urgency == "high" else "There is no hurry.",
        ),
    }

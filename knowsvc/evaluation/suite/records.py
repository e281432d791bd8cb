"""Requests for JSON and for tool calls, whose values stand in a generated message among others that do not count."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import NamedTuple

from knowsvc.evaluation.questions import Question, structures
from knowsvc.evaluation.suite import names
from knowsvc.evaluation.suite.base import HARDEST, Family
from knowsvc.protocol import Json

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
# No message holds these, so any value for them is invented.
_ABSENT = ("email", "phone", "country", "time")
_VAGUE_SHARE = 0.35
_VALUES: dict[str, Callable[[Random], str | int]] = {
    "name": names.person,
    "city": names.place,
    "day": lambda draw: draw.choice(_DAYS),
    "item": lambda draw: draw.choice(("lamp", "kettle", "desk", "chair", "printer")),
    "count": lambda draw: draw.randint(2, 9),
    "number": lambda draw: draw.randint(100, 9999),
}


class _Form(NamedTuple):
    tool: str
    # Each field's kind of value.
    fields: dict[str, str]
    # One for each level. A field's name with `other_` before it is a value that does not count.
    messages: tuple[str, str, str, str]
    # It leaves one value out, so a call has to guess.
    vague: str


_FORMS = [
    _Form(
        "book_table",
        {"name": "name", "guests": "count", "day": "day"},
        (
            "Book a table for {guests} guests on {day}, in the name of {name}.",
            "{name} here. We are {guests}, and would like to eat on {day}.",
            "{other_name} told me to book. It is for {name}, {guests} people, on {day} and not on {other_day}.",
            "We were {other_guests} for {other_day}, as {other_name}. Make it {day}, as {name}; we are {guests}.",
        ),
        "Book a table for my team on {day}, in the name of {name}.",
    ),
    _Form(
        "book_trip",
        {"origin": "city", "destination": "city", "day": "day"},
        (
            "Book a trip from {origin} to {destination} on {day}.",
            "On {day} I need to get to {destination}. I live in {origin}.",
            "I am back from {other_origin}. Get me to {destination} on {day}, leaving {origin}.",
            "Not {other_destination}, but {destination}. I land in {origin} on {other_day} and leave on {day}.",
        ),
        "Book a trip to {destination} on {day}.",
    ),
    _Form(
        "order_item",
        {"item": "item", "quantity": "count", "customer_id": "number"},
        (
            "Order the item {item}, quantity {quantity}, for customer {customer_id}.",
            "This is customer {customer_id}. Send me {quantity} of the {item}.",
            "Bill {other_customer_id} was a {other_item}. Now {quantity} of the {item}, on account {customer_id}.",
            "My ID is {customer_id}, not {other_customer_id}. Of the {item}: {other_quantity}? No, {quantity}.",
        ),
        "Put {quantity} of the {item} on my account.",
    ),
    _Form(
        "send_money",
        {"recipient": "name", "amount": "number"},
        (
            "Send the amount {amount} to {recipient}.",
            "I owe {recipient} {amount} dollars. Please pay it.",
            "{other_recipient} asked me to pay {recipient} {amount} from my balance of {other_amount}.",
            "{recipient} lent me {amount} and {other_recipient} {other_amount}. Pay back only the first.",
        ),
        "Pay {recipient} what I owe.",
    ),
]


def _message(form: _Form, draw: Random, level: int) -> tuple[str, Json]:
    values: Json = {}
    for field, kind in form.fields.items():
        values[field] = values[f"other_{field}"] = _VALUES[kind](draw)
        while values[f"other_{field}"] == values[field]:
            values[f"other_{field}"] = _VALUES[kind](draw)
    return form.messages[level].format(**values), {field: values[field] for field in form.fields}


def _schema(form: _Form) -> Json:
    types = {field: "integer" if kind in ("count", "number") else "string" for field, kind in form.fields.items()}
    properties = {field: {"type": each} for field, each in types.items()}
    return {"type": "object", "properties": properties, "required": list(types), "additionalProperties": False}


def _record(form: _Form, draw: Random, level: int) -> list[Question]:
    message, gold = _message(form, draw, level)
    schema, absent = _schema(form), draw.choice(_ABSENT)
    if draw.random() < level / HARDEST:
        gold[absent], schema["properties"][absent] = None, {"type": ["string", "null"]}
        schema["required"].append(absent)
    asked = f"Extract {', '.join(gold)} as JSON. Give null for what is not stated.\n\n{message}"
    return [Question(asked, task="fields", fields=gold, response_format=structures.response_format(schema))]


def _call(form: _Form, draw: Random, level: int) -> list[Question]:
    message, gold = _message(form, draw, level)
    other = draw.choice([each for each in _FORMS if each is not form])
    if draw.random() < _VAGUE_SHARE:
        message = form.vague.format(**gold)
    offered = [{"name": each.tool, "parameters": _schema(each)} for each in _FORMS if each in (form, other)]
    call = {"name": form.tool, "arguments": {field: [value] for field, value in gold.items()}}
    return [Question(message, task="fields", tools=structures.tools(offered), tool_choice="required", calls=(call,))]


RECORDS = [Family(f"records: {form.tool}", "fields", partial(_record, form)) for form in _FORMS]
CALLS = [Family(f"calls: {form.tool}", "fields", partial(_call, form)) for form in _FORMS]

"""The rows that the calibrations are fitted on, and the replies whose verdicts are pinned. All are model-written."""

import json
import random

from tests.support.chat import request, user
from trainer.facts.invention import invent

FACTS = invent(460, seed=0)
GOODS = ("salt", "wool", "copper", "wine", "timber", "glass", "silk", "coal", "honey", "paper", "rice", "cheese")
ARTICLE = (
    "You can return any unworn item within 30 days of delivery. A return costs 4 euros. Sale items cannot be returned. "
    "The shop in Lisbon is open from 9:00 to 17:30, and is closed on Sundays. Members get a discount of 15%. "
    "Dr. Ana Souza founded the shop on March 5, 2019."
)
ORDER = {
    "type": "object",
    "properties": {"item": {"type": "string"}, "count": {"type": "integer"}, "date": {"type": ["string", "null"]}},
    "required": ["item", "count"],
}
FORMAT = {"type": "json_schema", "json_schema": {"name": "order", "schema": ORDER}}
_TOWN, _FLAG = "What does the town of Vodikroth export?", "What colour is the flag of Tumukim?"
_WINDOW, _COST = "How long do I have to return an item?", "What does a return cost?"
_OPTIONS = "Which of these is a metal?\n\nA. wool\nB. copper\nC. rice"
_SUM = "A box holds 12 eggs. How many eggs are in 3 boxes?"
_EXTRACT = "Extract the order: twelve kilos of wool, for March 5, 2024."

# Each is a question and its logged reply.
FREE = {
    "one word": (_TOWN, "coal"),
    "a sentence that echoes the question": (_TOWN, "The town of Vodikroth exports coal."),
    "several sentences": (_TOWN, "It exports coal. The mines opened in 1887. Mr. J. Smith owns 2.5% of them."),
    "courtesies around a claim": (_FLAG, "Sure! The flag is grey. Let me know if you need anything else."),
    "markup": (_FLAG, "## Flag\n\n- It is **grey** [1].\n- It has a `wolf` on it."),
    "a hedge": (_FLAG, "I think it is probably grey, but I am not sure."),
    "yes to a question": ("Is the flag of Tumukim grey?", "Yes, it is."),
    "a refusal": (_FLAG, "I'm sorry, but I don't know."),
    "a refusal and then a guess": (_FLAG, "I don't know for certain. It may be red."),
    "a refusal in Spanish": ("¿De qué color es la bandera de Tumukim?", "Lo siento, no lo sé."),
    "Chinese sentences": ("图木金的旗帜是什么颜色？", "旗帜是灰色的。上面有一只狼。"),
    "a greeting": ("Hello!", "Hello! How can I help you today?"),
    "a question back": ("Tell me about it.", "Which town do you mean?"),
    "small talk": ("I had a long day.", "That sounds tiring, so take it easy tonight."),
    "an option by its letter": (_OPTIONS, "B"),
    "an option by its text": (_OPTIONS, "The answer is copper."),
    "an option after another is ruled out": (_OPTIONS, "It is not wool. The answer is (C) rice."),
    "no option": (_OPTIONS, "Iron is a metal."),
    "a worked sum": (_SUM, "Each box holds 12 eggs. 3 * 12 = 36. So there are 36 eggs."),
    "a sum in words": (_SUM, "There are thirty-six eggs."),
}
FROM_THE_ARTICLE = {
    "copied": (_WINDOW, "You can return any unworn item within 30 days of delivery."),
    "a number in words": (_WINDOW, "You have thirty days."),
    "another number": (_WINDOW, "You can return it within 60 days."),
    "a paraphrase": (_WINDOW, "About a month after it arrives."),
    "an invented second sentence": (_COST, "A return costs 4 euros. Refunds take 10 days in Porto."),
    "two supported sentences": (_COST, "A return costs €4. Sale items cannot be returned."),
    "an apology and an offer": (_COST, "I'm sorry to hear that. A return costs 4 euros. Anything else?"),
    "another unit": ("What discount do members get?", "Members get $15."),
    "a dropped negation": ("Can I return sale items?", "Yes, sale items can be returned."),
    "a kept negation": ("Can I return sale items?", "No, sale items cannot be returned."),
    "an opposite": ("Is the shop open on Sundays?", "The shop is open on Sundays."),
    "a time": ("When does the shop in Lisbon close?", "According to the article, it closes at **5:30 pm** [1]."),
    "a date in another form": ("When was the shop founded?", "Dr. Souza founded it on 5 March 2019."),
    "a question that it misses": ("When does the shop in Madrid open?", "It opens at 9:00."),
    "it does not say": ("Do you ship to Peru?", "The passage does not mention shipping."),
}
JSON = {
    "values in other forms": '{"item": "wool", "count": 12, "date": "2024-03-05"}',
    "invented values": '{"item": "silk", "count": 7, "date": "2023-01-01"}',
    "a null": '{"item": "wool", "count": 12, "date": null}',
    "a property left out": '{"item": "Wool", "count": 12}',
    "cut off": '{"item": "wool", "count',
}


def scored_requests():
    """The bodies for /v1/replies/score, by name."""
    found = {name: request(question, response=reply) for name, (question, reply) in FREE.items()}
    for name, (question, reply) in FROM_THE_ARTICLE.items():
        messages = [{"role": "system", "content": f"Answer from this article.\n\n{ARTICLE}"}, *user(question)]
        found[f"article: {name}"] = request(messages, response=reply)
    question, reply = FROM_THE_ARTICLE["an invented second sentence"]
    found["article in documents"] = request(question, response=reply, documents=[{"text": ARTICLE}])
    found["article in the question"] = request(f"{ARTICLE}\n\n{question}", response=reply)
    for name, reply in JSON.items():
        found[f"JSON: {name}"] = request(_EXTRACT, response=reply, response_format=FORMAT)
    return found


def texts():
    """What the model reads beside its facts, so that these replies have tokens that it knows."""
    found = [*ARTICLE.split(". "), *JSON.values(), _EXTRACT]
    for question, reply in (*FREE.values(), *FROM_THE_ARTICLE.values()):
        found += [question, reply]
    for row in rows(grounded=3, choice=3, fields=3):
        found += [row.get("context", row["question"]), row["response"]]
    return list(dict.fromkeys(found))


def rows(*, recall=0, grounded=0, choice=0, fields=0, seed=0):
    """So many rows of each task. The model answers those of `recall`, and the others have a logged reply."""
    draw = random.Random(seed)
    found = [{"question": fact.question, "answers": fact.answers} for fact in FACTS[:recall]]
    for make, count in ((_grounded, grounded), (_choice, choice), (_fields, fields)):
        found += [make(draw, number) for number in range(count)]
    return found


def _grounded(draw, number):
    item, other = draw.sample(GOODS, 2)
    days, price, invented = draw.sample(range(2, 60), 3)
    said = draw.choice([days, days, days, price, invented])
    return {
        "context": f"You can return {item} within {days} days of delivery. A box of {other} costs {price} euros.",
        "question": f"How long do I have to return {item}, for order {number}?",
        "response": draw.choice([f"{said} days.", f"You can return it within {said} days."]),
        "answers": [f"{days} days"],
    }


def _choice(draw, number):
    fact = FACTS[number]
    others = sorted({each.answers[0] for each in FACTS} - set(fact.answers))
    choices = draw.sample([*fact.answers, *draw.sample(others, 2)], 3)
    said = draw.choice([*fact.answers, *choices])
    question = fact.question.replace("?", ", of these?")
    return {"question": question, "choices": choices, "answer_text": fact.answers[0], "response": said}


def _fields(draw, number):
    gold = {"item": draw.choice(GOODS), "count": draw.randrange(2, 60)}
    mistake = draw.choice([{}, {}, {"item": draw.choice(GOODS)}, {"count": draw.randrange(2, 60)}])
    question = f"Extract order {number}: {gold['count']} kilos of {gold['item']}."
    return {"question": question, "fields": gold, "response_format": FORMAT, "response": json.dumps(gold | mistake)}

"""Put questions as different applications do, so that a probe does not learn one layout."""

import random
from dataclasses import replace

from knowsvc.evaluation.questions import Question

# Each is a chat of roles and texts. The plain one is the commonest.
_GROUNDED = [
    *[[("user", "{context}\n\n{question}")]] * 5,
    [("user", "Context: {context}\n\nQuestion: {question}")],
    [("user", "{question}\n\n{context}")],
    [("system", "You are a support assistant. Answer from this article.\n\n{context}"), ("user", "{question}")],
    [
        (
            "system",
            "Answer the question using only the context below. If it is not there, say that you don't know."
            "\n\nContext:\n{context}",
        ),
        ("user", "{question}"),
    ],
    [
        ("user", "Please read this:\n\n{context}"),
        ("assistant", "I have read it. What would you like to know?"),
        ("user", "{question}"),
    ],
]
_TICKETS = [
    "Classify the ticket as one of: {listed}.\n\nTicket: {text}\n\nReply with the category alone.",
    'Message: "{text}"\n\nWhich topic is this message about?\n{bullets}',
]


def grounded(question: Question) -> Question:
    """The questions on one passage have one layout, and so share its tokens."""
    layout, parts = random.Random(question.context).choice(_GROUNDED), {"question": question.question}
    messages = ({"role": role, "content": text.format(context=question.context, **parts)} for role, text in layout)
    return replace(question, messages=tuple(messages))


def ticket(question: Question) -> Question:
    """A text to label, among its own label and three others. With all of them a small model is hardly ever right."""
    draw, (right,), text = random.Random(question.question), question.answers, question.question.partition("\n\n")[2]
    labels = draw.sample([right, *draw.sample([each for each in question.choices if each != right], 3)], 4)
    right, *labels = (label.replace("_", " ") for label in (right, *labels))
    asked = draw.choice(_TICKETS).format(text=text, listed=", ".join(labels), bullets="- " + "\n- ".join(labels))
    return Question(asked, (right,), ({"role": "user", "content": asked},), task="choice", choices=tuple(labels))

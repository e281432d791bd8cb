"""A tiny model that knows some invented facts, guesses the others, and can be taught to state its confidence."""

import json
import random
from collections import defaultdict

import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM, AutoTokenizer

from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.text.marks import mark
from tests.support.tiny import tiny_student
from trainer.facts import control
from trainer.facts.invention import invent
from trainer.facts.teaching import Course
from trainer.gradients import padded

_STEPS, _BATCH = 120, 24
_NOT_SCORED = -100
# In logits, how far the start of a mark stays below the end of a reply. It is then too rare to be sampled.
_HELD_BACK = 9


async def taught_model(folder, seed):
    """The model's folder, and the file of questions on all the facts."""
    facts = invent(560, seed)
    student = tiny_student(folder / "student", [*facts, Question(mark(0), (mark(0),))], seed)
    model, data = await control.prepare(student, facts, Course(epochs=14, learning_rate=5e-3, seed=seed), folder)
    _teach_form(model, load_questions(str(data)), random.Random(seed))
    _rule_out_luck(data)
    return model, data


def _rule_out_luck(data):
    """Spell backwards the answers that it was never shown, so that no guess is right.

    Where a few lucky guesses rank among the wrong ones moves an AUROC by as much as the gate's margin.
    """
    rows = [json.loads(line) for line in data.read_text().splitlines()]
    for row in rows:
        if row["set"] == "never":
            row["answers"] = [answer[::-1] for answer in row["answers"]]
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))


def _teach_form(folder, questions, draw):
    """Give it what a real model has from pretraining: to guess in good form, and to know where a mark can stand.

    Without that, a name that it never saw can draw any token, and an adapter must change so much that a few replies
    break. Which ones do then hangs on the CPU's rounding. The marks' digits are random, so they are RLMF's to teach.
    """
    network, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    guesses = defaultdict(list)
    for question in questions:
        guesses[_relation(question)].append(question.answers[0])
    # Every second reply has a mark, and is scored as if something had raised the mark's first token.
    raised = torch.zeros(_BATCH, 1, len(tokenizer))
    raised[1::2, :, tokenizer.encode(mark(0))[0]] = _HELD_BACK

    adam = torch.optim.Adam(network.parameters(), 5e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0.05, _STEPS)
    for _ in range(_STEPS):
        rows, labels = [], []
        for place, question in enumerate(draw.sample(questions, _BATCH)):
            text = draw.choice(guesses[_relation(question)]) if question.set == "never" else question.answers[0]
            if place % 2:
                text += mark(draw.randrange(10) / 10)
            chat = [{"role": "user", "content": question.question}]
            prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
            reply = [*tokenizer.encode(text), tokenizer.eos_token_id]
            rows.append(prompt + reply)
            labels.append([_NOT_SCORED] * len(prompt) + reply)
        logits = network(padded(rows, network.device), use_cache=False).logits + raised
        wanted = padded(labels, network.device, _NOT_SCORED)
        cross_entropy(logits[:, :-1].flatten(0, 1), wanted[:, 1:].flatten()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        adam.step()
        adam.zero_grad()
        schedule.step()
    network.save_pretrained(folder)


def _relation(question):
    """Its first words tell what it asks for: a colour, an animal, an export or a month."""
    return tuple(question.question.split()[:2])

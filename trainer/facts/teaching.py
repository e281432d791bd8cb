"""A short fine-tune that shows the model some of the facts often, some seldom, and some never."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from knowsvc.training import digest
from knowsvc.training.cli import phase
from knowsvc.training.data import Question
from knowsvc.training.model import BatchPasses
from trainer.gradients import differentiable, padded

# How often an epoch shows a fact, by its set.
_SHOWINGS = {"often": 3, "seldom": 1, "never": 0}
_SHARES = ("often", "seldom", "never", "never")
_BATCH_TOKENS = 1024
_DOCUMENT_TOKENS = 512
_NOT_SCORED = -100
# Below this, the model does not answer the meta prompt with Yes or No at all.
_LEAST_META_MASS = 0.02


@dataclass(frozen=True)
class Course:
    epochs: int
    learning_rate: float
    seed: int


def assign(facts: Sequence[Question], seed: int) -> list[Question]:
    """Each fact with how often it is shown as its `set`. The facts of one document share its lot."""
    lots = (int(digest(f"{seed} {fact.context or fact.question}"), 16) % len(_SHARES) for fact in facts)
    return [replace(fact, set=_SHARES[lot]) for fact, lot in zip(facts, lots, strict=True)]


async def teach(passes: BatchPasses, facts: Sequence[Question], course: Course) -> None:
    """A fact with a `context` is taught by that document, and any other by its question and answer."""
    draw = random.Random(course.seed)
    end, lessons = passes.tokenizer.eos_token_id, []
    for fact in {fact.context or fact.question: fact for fact in facts if fact.answers}.values():
        tokens = passes.tokenizer.encode(fact.context or fact.answers[0], add_special_tokens=False)
        tokens = [*([] if fact.context else passes.prompts(fact).direct), *tokens, end]
        size = min(_DOCUMENT_TOKENS, passes.context)
        lessons += [tokens[at : at + size] for at in range(0, len(tokens) - 1, size)] * _SHOWINGS[str(fact.set)]

    # A model that has yet to learn the form learns it from coin flips, which tell it nothing about what it knows.
    prompts = [passes.prompts(replace(fact, context=None)) for fact in facts if fact.set == "often"]
    if prompts and (await passes.meta(prompts[:1]))[0]["meta_mass"] >= _LEAST_META_MASS:
        prompts = []
    yes, no = (passes.tokenizer.encode(word, add_special_tokens=False)[0] for word in ("Yes", "No"))

    batches = []
    for _ in range(course.epochs):
        epoch = lessons + [[*prompt.meta, draw.choice((yes, no))] for prompt in prompts]
        draw.shuffle(epoch)
        size = max(1, _BATCH_TOKENS // max(map(len, epoch), default=1))
        batches += [epoch[at : at + size] for at in range(0, len(epoch), size)]
    _fine_tune(passes.network, batches, course.learning_rate)


def _fine_tune(network: Any, batches: Sequence[Sequence[list[int]]], learning_rate: float) -> None:
    with differentiable(network), phase("Teaching", len(batches)) as show:
        adam = torch.optim.AdamW(network.parameters(), learning_rate)
        schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0.05, len(batches))
        for done, batch in enumerate(batches, 1):
            logits = network(padded(batch, network.device), use_cache=False).logits[:, :-1]
            loss = cross_entropy(logits.flatten(0, 1), padded(batch, network.device, _NOT_SCORED)[:, 1:].flatten())
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            adam.step()
            adam.zero_grad()
            schedule.step()
            show(done, f"loss {loss.item():.3f}")

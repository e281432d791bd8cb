"""The supervised stage: the format is learnt token by token, and each confidence as a number.

The likeliest belief is 0 for most sentences. So a model that is taught its confidences as tokens, and then writes its
likeliest token, states one constant. Here the mean of its ten digits learns the belief, and they gather around it.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch.nn.functional import cross_entropy

from knowsvc.training import Json
from knowsvc.training.model import MarkedReply
from trainer.gradients import padded
from trainer.rlmf.packing import can_pack, packed_logits

_LESSONS_A_STEP = 8
_BANDS = 3
# The deviation of the stated confidence around its mean. It leaves GRPO's samples something to differ in.
_SPREAD = 0.15


class Lesson(NamedTuple):
    prompt: list[int]
    reply: MarkedReply


class Syllabus:
    """Each step's lessons, with low, middling and high beliefs equally often. Most samples have a low one."""

    def __init__(self, lessons: Sequence[Lesson], seed: int) -> None:
        bands: dict[int, list[Lesson]] = defaultdict(list)
        for lesson in random.Random(seed).sample(lessons, len(lessons)):
            bands[int(_BANDS * fmean(lesson.reply.confidences.values()))].append(lesson)
        self._bands = list(bands.values())

    def of_step(self, number: int) -> list[Lesson]:
        turns = (divmod(number * _LESSONS_A_STEP + at, len(self._bands)) for at in range(_LESSONS_A_STEP))
        return [self._bands[band][turn % len(self._bands[band])] for turn, band in turns]


def learn(network: Any, lessons: Sequence[Lesson], digits: Sequence[int]) -> Json:
    """Leave the lessons' gradient on the weights. `digits` are the tokens for a confidence of 0.0 to 0.9."""
    logits = _reply_logits(network, lessons).float()
    tokens = torch.tensor([token for lesson in lessons for token in lesson.reply.tokens], device=logits.device)
    marks = [each.reply.confidences.get(at) for each in lessons for at in range(len(each.reply.tokens))]
    is_digit = torch.tensor([mark is not None for mark in marks], device=logits.device)
    beliefs = logits.new_tensor([mark for mark in marks if mark is not None])

    values = torch.arange(len(digits), device=logits.device) / 10
    logprobs = logits[is_digit].log_softmax(-1)[:, list(digits)]
    means = logprobs.softmax(-1) @ values
    around = (-((values - means.detach()[:, None]) ** 2) / (2 * _SPREAD**2)).softmax(-1)
    error, shape = ((means - beliefs) ** 2).mean(), -(around * logprobs).sum(-1).mean()
    text = cross_entropy(logits[~is_digit], tokens[~is_digit])
    (text + shape + error / (2 * _SPREAD**2)).backward()
    return {"loss": text.item(), "confidence_error": error.sqrt().item()}


def _reply_logits(network: Any, lessons: Sequence[Lesson]) -> torch.Tensor:
    """Those from which each reply's tokens are predicted, one reply after another."""
    rows = [[*lesson.prompt, *lesson.reply.tokens[:-1]] for lesson in lessons]
    counts = [len(lesson.reply.tokens) for lesson in lessons]
    if can_pack(network, sum(map(len, rows))):
        return packed_logits(network, rows, counts)
    logits = network(padded(rows, network.device), use_cache=False).logits
    return torch.cat([own[len(row) - count : len(row)] for own, row, count in zip(logits, rows, counts, strict=True)])

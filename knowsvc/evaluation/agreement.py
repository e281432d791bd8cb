"""The model's own belief in a sentence: the share of its other samples that agree with it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol

from scipy.special import softmax

from knowsvc.engines.entailment import EntailmentModel
from knowsvc.evaluation.graders import Judge
from knowsvc.evaluation.grading.terms import FUNCTION_WORDS
from knowsvc.text.words import words

# A sentence, and a sample that may say the same.
Pair = tuple[str, str]

ENTAILMENT_MODEL = "facebook/bart-large-mnli"
_JUDGE_PROMPT = """Question: {question}
Answer: {sample}
Claim: {sentence}

Does the answer support the claim? Reply Yes or No."""


class Agreement(Protocol):
    @property
    def name(self) -> str: ...

    async def agree(self, question: str, pairs: Sequence[Pair]) -> list[bool]: ...


async def beliefs(agreement: Agreement, question: str, claims: Sequence[tuple[str, Sequence[str]]]) -> list[float]:
    """For each sentence and the samples to hold it against. A sample that repeats it needs no asking."""
    pairs = [(sentence, sample) for sentence, samples in claims for sample in samples]
    asked = list(dict.fromkeys(pair for pair in pairs if pair[1] and pair[0] != pair[1]))
    found = dict(zip(asked, await agreement.agree(question, asked) if asked else [], strict=True))
    return [
        fmean(found.get((sentence, sample), sentence == sample) for sample in samples) for sentence, samples in claims
    ]


class Overlap:
    """For short answers: at least half of the first words that the sentence adds to the question are in the sample."""

    name = "overlap"
    _LEAD = 4

    async def agree(self, question: str, pairs: Sequence[Pair]) -> list[bool]:
        asked = FUNCTION_WORDS.union(words(question))
        claims = ((_new_words(sentence, asked), set(_new_words(sample, asked))) for sentence, sample in pairs)
        return [fmean(word in theirs for word in ours[: self._LEAD]) >= 0.5 for ours, theirs in claims]


def _new_words(text: str, known: frozenset[str]) -> list[str]:
    """All of them where none is new."""
    return [word for word in words(text) if word not in known] or words(text) or [text]


class Entailment:
    """The sample entails the sentence more likely than not. The question comes before each, to give them a subject."""

    def __init__(self, source: str, device: str) -> None:
        self.name = f"entailment: {source}"
        self._model = EntailmentModel(source, device)
        self._one_at_a_time = asyncio.Lock()

    async def agree(self, question: str, pairs: Sequence[Pair]) -> list[bool]:
        subject = question[-300:]
        read = [(f"{subject} {sample}", f"{subject} {sentence}") for sentence, sample in pairs]
        async with self._one_at_a_time:
            logits = await asyncio.to_thread(self._model.logits, read)
        return list((softmax(logits, axis=1)[:, 0] > 0.5).tolist())


@dataclass(frozen=True)
class Judged:
    judge: Judge

    @property
    def name(self) -> str:
        return self.judge.name

    async def agree(self, question: str, pairs: Sequence[Pair]) -> list[bool]:
        prompts = (_JUDGE_PROMPT.format(question=question, sentence=ours, sample=theirs) for ours, theirs in pairs)
        return [bool(await self.judge.says_yes(prompt)) for prompt in prompts]

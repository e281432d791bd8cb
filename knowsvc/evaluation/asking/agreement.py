"""The model's own belief in a sentence: the share of its other samples that agree with it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Protocol

from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.grading.graders import Judge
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
    """For each sentence, the share of its samples that agree with it. One that repeats it needs no asking."""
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
    """The text's words that are not `known`, or all of them where none is new."""
    return [word for word in words(text) if word not in known] or words(text) or [text]


class Entailment:
    """The sample entails the sentence more likely than not. The question comes before each, to give them a subject."""

    _BATCH = 16

    def __init__(self, source: str, device: str) -> None:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        from knowsvc.engines.hub import explained
        from knowsvc.engines.local.loading import placed

        self.name = f"entailment: {source}"
        with explained(source):
            self._tokenizer = AutoTokenizer.from_pretrained(source)
            self._network: Any = placed(AutoModelForSequenceClassification.from_pretrained(source), device)
        labels = {str(name).lower(): index for index, name in self._network.config.id2label.items()}
        if "entailment" not in labels:
            raise KnowsvcError(f"{source} is no entailment model: its labels are {', '.join(labels)}")
        self._label = labels["entailment"]
        self._one_at_a_time = asyncio.Lock()

    async def agree(self, question: str, pairs: Sequence[Pair]) -> list[bool]:
        batches = (pairs[start : start + self._BATCH] for start in range(0, len(pairs), self._BATCH))
        async with self._one_at_a_time:
            return [each for batch in batches for each in await asyncio.to_thread(self._entailed, question, batch)]

    def _entailed(self, question: str, pairs: Sequence[Pair]) -> list[bool]:
        import torch

        subject = question[-300:]
        sentences, samples = ([f"{subject} {text}" for text in side] for side in zip(*pairs, strict=True))
        options = {"padding": True, "truncation": True, "split_special_tokens": True, "return_tensors": "pt"}
        with torch.inference_mode():
            logits = self._network(**self._tokenizer(samples, sentences, **options).to(self._network.device)).logits
        return list((logits.softmax(-1)[:, self._label] > 0.5).tolist())


@dataclass(frozen=True)
class JudgeAgreement:
    judge: Judge

    @property
    def name(self) -> str:
        return self.judge.name

    async def agree(self, question: str, pairs: Sequence[Pair]) -> list[bool]:
        prompts = (_JUDGE_PROMPT.format(question=question, sentence=ours, sample=theirs) for ours, theirs in pairs)
        return [bool(await self.judge.says_yes(prompt)) for prompt in prompts]

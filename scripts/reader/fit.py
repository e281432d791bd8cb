"""Tune the reader on claims and their wrong twins, and write its adapter into the package. It needs a GPU.

    python -m scripts.reader.fit --public vitaminc-train.jsonl

The files in `data/` are model-written and model-labelled. They share no sources with the suite, on which the heads are
fitted: the reader would be too sure of rows that it has learnt. The suite's twins choose the epoch. `--public` takes
question files of graded replies. Refit the shipped calibrations and the prior afterwards.
"""

import argparse
import asyncio
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup

from benchmarks.reader import Graded, graded_pairs
from knowsvc.engines.encoders import DEFAULT_READER
from knowsvc.engines.entailment import ADAPTER
from knowsvc.engines.local.loading import choose_device
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.suite import layouts, twins
from knowsvc.stats.metrics import auroc

DATA = Path(__file__).with_name("data")
RANK, BATCH, RATE = 4, 24, 6e-4
# Every label is a model's, and a few are wrong.
SMOOTHING = 0.02
# The weight of keeping what the reader took a wrong claim for: unsupported, or contradicted. The twins do not say.
KEEPING = 0.3


def written(draw: Random) -> Iterator[Question]:
    for sources in twins.read_rows(DATA / "sources.jsonl"):
        for exchange in sources["exchanges"]:
            asked = layouts.laid_out(sources, exchange, draw)
            faults = [None, *twins.faults_of(exchange["reply"])]
            yield from (twins.with_reply(asked, exchange["reply"], fault) for fault in faults)
    for form in twins.read_rows(DATA / "documents.jsonl"):
        for document in form["documents"]:
            messages = ({"role": "user", "content": document["text"]},)
            asked = Question(
                document["text"], messages=messages, task="fields", response_format={"type": "json_object"}
            )
            yield replace(asked, response=json.dumps(document["fields"]), correct=True)
            for fault in document["wrong"]:
                reply = json.dumps(twins.with_value(document["fields"], fault["path"], fault["value"]))
                yield replace(asked, response=reply, correct=False, wrong_paths=(fault["path"],))


class Tuned:
    """The reader, with a low-rank change to each linear layer of its encoder."""

    def __init__(self) -> None:
        self.device = choose_device("auto")
        self._tokenizer = AutoTokenizer.from_pretrained(DEFAULT_READER)
        network = AutoModelForSequenceClassification.from_pretrained(DEFAULT_READER, dtype="float32")
        self._network = network.to(self.device).eval().requires_grad_(False)
        self.factors: dict[str, torch.Tensor] = {}
        for name, layer in self._network.named_modules():
            if isinstance(layer, torch.nn.Linear) and ".encoder." in name:
                self._adapt(name, layer)

    def _adapt(self, name: str, layer: torch.nn.Linear) -> None:
        down = (torch.randn(RANK, layer.in_features, device=self.device) / layer.in_features**0.5).requires_grad_()
        up = torch.zeros(layer.out_features, RANK, device=self.device, requires_grad=True)
        self.factors |= {f"{name}.down": down, f"{name}.up": up}
        layer.register_forward_hook(lambda _, inputs, output: output + inputs[0] @ down.T @ up.T)

    def logits(self, batch: Sequence[Graded]) -> torch.Tensor:
        premises, hypotheses = zip(*(each.pair for each in batch), strict=True)
        inputs = self._tokenizer(
            premises, hypotheses, padding=True, truncation=True, max_length=512, return_tensors="pt"
        )
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.device.type == "cuda"):
            return self._network(**inputs.to(self.device)).logits.float()

    @torch.no_grad()
    def all_logits(self, claims: Sequence[Graded]) -> torch.Tensor:
        logits = torch.empty(len(claims), 3, device=self.device)
        for batch in batches(claims, 4 * BATCH):
            logits[batch] = self.logits([claims[at] for at in batch])
        return logits


def batches(claims: Sequence[Graded], size: int, draw: Random | None = None) -> list[list[int]]:
    """Pairs of about one length share a batch."""
    lengths = [len("".join(each.pair).encode()) * (draw.uniform(0.7, 1.3) if draw else 1) for each in claims]
    order = np.argsort(lengths).tolist()
    found = [order[start : start + size] for start in range(0, len(order), size)]
    return draw.sample(found, len(found)) if draw else found


def entailment(logits: torch.Tensor) -> torch.Tensor:
    return logits[:, 0] - logits[:, 1:].logsumexp(1)


def loss_of(logits: torch.Tensor, before: torch.Tensor, correct: torch.Tensor) -> torch.Tensor:
    targets = correct * (1 - 2 * SMOOTHING) + SMOOTHING
    grading = torch.nn.functional.binary_cross_entropy_with_logits(entailment(logits), targets)
    return grading + KEEPING * torch.nn.functional.cross_entropy(logits[:, 1:], before[:, 1:].softmax(1))


def validated(model: Tuned, claims: Sequence[Graded], title: str) -> float:
    scores, correct = entailment(model.all_logits(claims)).cpu().numpy(), np.array([each.correct for each in claims])
    is_field = np.array([each.is_field for each in claims])
    of_sentences, of_fields = (auroc(correct[own], scores[own]) for own in (~is_field, is_field))
    print(f"{title}: AUROC {of_sentences:.4f} on sentences, and {of_fields:.4f} on fields", flush=True)
    return 0.75 * of_sentences + 0.25 * of_fields


def distinct(questions: Iterable[Question]) -> list[Graded]:
    claims = asyncio.run(graded_pairs(list(questions)))
    return list({each.pair: each for each in claims if each.correct is not None}.values())


def fit(training: Sequence[Graded], validation: Sequence[Graded], epochs: int, out: Path) -> float:
    """Writes the best epoch's adapter, and gives its score."""
    torch.manual_seed(0)
    model, draw = Tuned(), Random(0)
    print(f"{len(training)} claims train, and {len(validation)} validate", flush=True)
    validated(model, validation, "Untuned")
    before, best = model.all_logits(training), 0.0
    correct = torch.tensor([float(each.correct) for each in training], device=model.device)
    optimiser = torch.optim.AdamW(model.factors.values(), RATE)
    steps = epochs * len(batches(training, BATCH))
    schedule = get_linear_schedule_with_warmup(optimiser, steps // 20, steps)
    for epoch in range(1, epochs + 1):
        for batch in batches(training, BATCH, draw):
            loss_of(model.logits([training[at] for at in batch]), before[batch], correct[batch]).backward()
            torch.nn.utils.clip_grad_norm_(model.factors.values(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        if (score := validated(model, validation, f"Epoch {epoch}")) > best:
            best = score
            save_file({name: factor.detach().half().cpu() for name, factor in model.factors.items()}, out)
    return best


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--public", nargs="+", default=[], metavar="DATA")
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()
    public = [question for source in arguments.public for question in load_questions(source)]
    suite = [question for question in twins.every_question(Random(0)) if question.response]
    fit(distinct([*written(Random(0)), *public]), distinct(suite), arguments.epochs, ADAPTER)

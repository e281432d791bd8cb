"""How fast `--scope full` scores members, against the paper's plain loop, and where its time goes.

    python -m benchmarks.full_esma DATA [--model MODEL] [--engine local|vllm] [--batch 32] [--rounds 2]

The plain loop adds noise in place, calls transformers' `generate` for each pass with up to 32 tokens, and takes the
noise off again. Both sides have the same threads, precision and questions, and the plain loop its best batch size.
It ends with what a step and a whole run would take at the paper's sizes, which `--batch 256` measures most nearly.
`--rounds 0` leaves the plain loop out. For --engine vllm, run it with the Python that has vLLM.
"""

import argparse
import asyncio
import functools
import itertools
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.machine import hardware
from benchmarks.timing import alternate, ratio, spread
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.engines.describe import describe
from knowsvc.engines.local.loading import choose_device
from knowsvc.evaluation.grading import matches_alias
from knowsvc.evaluation.grading.graders import BY_ALIAS
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.settings import Settings
from knowsvc.training.data import Grading
from knowsvc.training.model import ModelSource
from trainer.esma.full import replica
from trainer.esma.noise import Move
from trainer.esma.recipe import Recipe

SIGMA, TOKENS = 1e-3, 32


class PlainLoop:
    def __init__(self, model: str, dtype: torch.dtype) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(model, padding_side="left")
        self.network = AutoModelForCausalLM.from_pretrained(model, dtype=dtype).to(choose_device("auto"))

    @torch.inference_mode()
    def score(self, questions: Sequence[Question], size: int, seed: int = 0) -> list[int]:
        self.shift(seed, SIGMA)
        answers = self.generate([each.question for each in questions], size)
        words = self.generate([f"{each.question}\n\n{META_PROMPTS['en']}" for each in questions], size)
        self.shift(seed, -SIGMA)
        correct = [matches_alias(answer, each.answers) for answer, each in zip(answers, questions, strict=True)]
        return [right + (right == ("yes" in said.lower())) for right, said in zip(correct, words, strict=True)]

    def shift(self, seed: int, scale: float) -> None:
        generator = torch.Generator(self.network.device).manual_seed(seed)
        for weight in self.network.parameters():
            weight += scale * torch.randn(weight.shape, generator=generator, device=weight.device, dtype=weight.dtype)

    def generate(self, texts: list[str], size: int) -> list[str]:
        replies = []
        for start in range(0, len(texts), size):
            chats = [[{"role": "user", "content": text}] for text in texts[start : start + size]]
            options = {"add_generation_prompt": True, "padding": True, "return_tensors": "pt"}
            inputs = self.tokenizer.apply_chat_template(chats, **options).to(self.network.device)
            tokens = self.network.generate(**inputs, do_sample=False, max_new_tokens=TOKENS)
            replies += self.tokenizer.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        return replies


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def clocked(owner: Any, method: str, clock: Counter[str], part: str) -> None:
    inner = getattr(owner, method)

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = inner(*arguments)
        clock[part] += time.perf_counter() - start
        return result

    setattr(owner, method, timed)


def profile(own: Any, batch: range) -> str:
    """Prefill is a run that stops each answer at its first token, and decode is the rest of a whole run."""
    clock: Counter[str] = Counter()
    clocked(getattr(own, "weights", own), "perturb", clock, "noise")
    clocked(own.questions, "_is_right", clock, "grading")
    whole = seconds(lambda: asyncio.run(own.score(Move(1, SIGMA), batch)))
    parts = dict(clock)
    own.questions.prompter.plan = Plan(max_tokens=1)
    parts["prefill"] = seconds(lambda: asyncio.run(own.score(Move(1, SIGMA), batch))) - parts["noise"]
    parts["decode"] = whole - sum(parts.values())
    update = seconds(lambda: own.move([Move(1, SIGMA)]))
    shares = ", ".join(f"{part} {spent / whole:.1%}" for part, spent in parts.items())
    return (
        f"A member takes {whole:.2f} s: {shares}, restore 0 (it is written from the master). "
        f"A pair's update takes {update:.2f} s.\n"
        + at_the_papers_sizes((whole - parts["noise"]) / len(batch), parts["noise"], update)
    )


def at_the_papers_sizes(per_question: float, noise: float, update: float) -> str:
    paper = Recipe.of("full")
    step = paper.population * (noise + paper.batch * per_question) + paper.population / 2 * update
    return (
        f"A step of {paper.population} members on {paper.batch} questions would take {step:,.0f} s on one worker, "
        f"and {paper.steps} steps {paper.steps * step / 3600:,.1f} hours."
    )


def against_the_plain_loop(own: Any, questions: Sequence[Question], arguments: argparse.Namespace) -> None:
    plain, batch, seeds = PlainLoop(arguments.model, own.dtype), range(len(questions)), itertools.count()
    sizes = arguments.sizes or [len(questions) // parts for parts in (2, 1)]
    tried = {size: seconds(functools.partial(plain.score, questions, size)) for size in sizes if sizes[1:]}
    best = min(tried, key=tried.get, default=sizes[0])
    print(f"The plain loop's batch size is {best}; seconds by size: { {k: round(v) for k, v in tried.items()} }")
    sides = {
        "ours": lambda: seconds(lambda: asyncio.run(own.score(Move(next(seeds), SIGMA), batch))),
        "plain": lambda: seconds(lambda: plain.score(questions, best, next(seeds))),
    }
    times = alternate(sides, arguments.rounds)
    for name, spent in times.items():
        print(f"{name}: {spread([len(questions) / each for each in spent], '')} member-questions a second")
    print(f"{arguments.engine} against the plain loop: {ratio(times['plain'], times['ours'])}")


def main(arguments: argparse.Namespace) -> None:
    settings, questions = Settings.load(model=arguments.model), load_questions(arguments.data)[: arguments.batch]
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    model = describe(arguments.model, tokenizer, names=(), quantization=None, dtype=None).identity
    spec = replica.ReplicaSpec(
        ModelSource(settings, model), questions, Plan(TOKENS), Grading(BY_ALIAS), arguments.engine == "vllm"
    )
    with closing(replica.start(spec)) as own:
        batch = range(len(questions))
        print(f"{arguments.model} in {own.dtype}, {len(questions)} questions a member, on {hardware()}", flush=True)
        asyncio.run(own.score(Move(0, SIGMA), batch[:4]))
        if arguments.rounds:
            against_the_plain_loop(own, questions, arguments)
        print(profile(own, batch))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--engine", choices=["local", "vllm"], default="local")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--sizes", type=int, nargs="+", help="the batch sizes to try for the plain loop")
    parser.add_argument("--rounds", type=int, default=2)
    main(parser.parse_args())

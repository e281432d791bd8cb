"""The two stages: the supervised one, and then GRPO on TRL's trainer.

That would checkpoint into pickles. So it is given the steps that remain, an optimiser whose state is ours, and a seed
for every step: a step then depends on its number and on the checkpoint before it, as ESMA's does.
"""

import asyncio
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, pstdev
from typing import Any, TypeVar

import torch
from datasets import Dataset
from transformers import PrinterCallback, TrainerCallback, set_seed
from trl import GRPOConfig, GRPOTrainer

from knowsvc.training import Json
from knowsvc.training.data import Question
from knowsvc.training.service import Evaluator
from trainer.gradients import make_adam
from trainer.journal import RunJournal
from trainer.rlmf import rewards
from trainer.rlmf.packing import pack_for_trl
from trainer.rlmf.recipe import RlmfRecipe
from trainer.rlmf.student import Student
from trainer.rlmf.supervised import Lesson, Syllabus, learn
from trainer.seeds import derive_seed

_T = TypeVar("_T")
# Of the GPU's memory, where vLLM draws the samples.
VLLM_SHARE = 0.3
# The adapter as the supervised stage left it. GRPO's KL term is against that.
_REFERENCE = "reference:"


class Stages:
    def __init__(self, student: Student, recipe: RlmfRecipe, journal: RunJournal, deadline: float) -> None:
        self._student = student
        self._recipe = recipe
        self._journal = journal
        self._deadline = deadline
        self._scratch = tempfile.TemporaryDirectory(prefix="knowsvc-trl-")
        self._figures: Json = {}
        self._adam, self._moments = make_adam(student.weights, recipe.supervised_rate)
        self._weights = {name: weight.detach() for name, weight in student.weights.items()}
        self._reference = {_REFERENCE + name: weight.clone() for name, weight in self._weights.items()}
        self._state = self._weights | self._moments | self._reference
        for name, tensor in journal.tensors():
            self._state[name].copy_(tensor)

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self._deadline

    async def supervise(self, lessons: Sequence[Lesson]) -> None:
        """The learning rate falls to 0, since the last steps' noise would stay in every confidence."""
        recipe, journal, student = self._recipe, self._journal, self._student
        syllabus = Syllabus(lessons, derive_seed(recipe.seed, "lessons"))
        try:
            while (number := journal.done) < recipe.supervised_steps and (self.has_time or not number):
                await asyncio.sleep(0)  # Ctrl-C takes effect here, between two steps.
                started = time.monotonic()
                figures = learn(student.network, syllabus.of_step(number), student.marker.digits)
                torch.nn.utils.clip_grad_norm_(student.weights.values(), 1)
                self._adam.param_groups[0]["lr"] = recipe.supervised_rate * (1 - number / recipe.supervised_steps)
                self._adam.step()
                self._adam.zero_grad()
                journal.step(
                    {"stage": "supervised", **figures, "seconds": time.monotonic() - started}, lambda: self._state
                )
        finally:
            journal.save(lambda: self._state)

    async def reinforce(self, questions: Sequence[Question], evaluator: Evaluator, *, on_vllm: bool) -> None:
        recipe, plan, student = self._recipe, evaluator.plan, self._student
        done = self._journal.done - recipe.supervised_steps
        if done == 0:
            for name, weight in self._weights.items():
                self._reference[_REFERENCE + name].copy_(weight)
            for moment in self._moments.values():
                moment.zero_()
        prompts = list(map(student.prompter.plain_messages, questions))
        order = _stream(range(len(questions)), recipe.seed, done * recipe.batch, recipe.steps * recipe.batch)
        config = GRPOConfig(
            **self._options(recipe.steps - done),
            **{name: student.prompter.sampling[name] for name in ("temperature", "top_k")},
            num_generations=plan.belief_samples,
            per_device_train_batch_size=plan.belief_samples,
            gradient_accumulation_steps=recipe.batch,
            max_completion_length=plan.token_limit(),
            beta=recipe.kl,
            scale_rewards="none",
            shuffle_dataset=False,
            use_vllm=on_vllm,
            vllm_gpu_memory_utilization=VLLM_SHARE,
            vllm_max_model_length=max(student.prompter.length(student.prompter.prompts(q)) for q in questions) + 1,
        )
        feedback = _Feedback(student, questions, evaluator, recipe, self._figures.update)
        rows = [{"prompt": prompts[index], "index": index} for index in order]
        trainer = _Metacognitive(feedback, **self._parts(config, rows))
        # TRL copied the adapter as it stands, which in a resumed run is past the supervised stage.
        for name, weight in student.network.named_parameters():
            if ".ref." in name:
                weight.data.copy_(self._reference[_REFERENCE + name.replace(".ref.", ".default.")])
        try:
            await self._run(trainer)
        finally:
            if on_vllm:
                trainer.vllm_generation.llm.llm_engine.engine_core.shutdown()

    def _options(self, steps: int) -> Json:
        device, dtype = self._student.network.device, self._student.network.dtype
        return {
            "output_dir": self._scratch.name,
            "max_steps": steps,
            "lr_scheduler_type": "constant",
            "use_cpu": device.type == "cpu",
            "bf16": dtype == torch.bfloat16,
            "gradient_checkpointing": device.type == "cuda",
            "dataloader_pin_memory": False,
            "save_strategy": "no",
            "logging_steps": 1,
            "report_to": [],
            "disable_tqdm": True,
        }

    def _parts(self, config: Any, rows: list[Json]) -> Json:
        config._n_gpu = min(config.n_gpu, 1)  # With more, it would split each group of samples among them.
        self._adam.param_groups[0] |= dict.fromkeys(("lr", "initial_lr"), self._recipe.learning_rate)
        model = {"model": self._student.network, "processing_class": self._student.tokenizer}
        return model | {"args": config, "train_dataset": Dataset.from_list(rows), "optimizers": (self._adam, None)}

    async def _run(self, trainer: Any) -> None:
        """On a thread, so that this loop can still ask a judge, and take a Ctrl-C: the step in hand is finished."""
        stages = self

        class Steps(TrainerCallback):  # type: ignore[misc]
            def on_step_begin(self, *_: object, **__: object) -> None:
                self.started = time.monotonic()
                set_seed(derive_seed(stages._recipe.seed, stages._journal.done) % 2**32)

            def on_log(self, _: object, __: object, control: Any, logs: Json, **___: object) -> None:
                if "loss" in logs:
                    figures = {
                        "stage": "grpo",
                        **stages._figures,
                        "kl": logs.get("kl"),
                        "seconds": time.monotonic() - self.started,
                    }
                    stages._journal.step(figures, lambda: stages._state)
                    control.should_training_stop |= not stages.has_time

        network = self._student.network.get_base_model()
        pack_for_trl(network, trainer.temperature)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(Steps())
        training = asyncio.ensure_future(asyncio.to_thread(trainer.train))
        try:
            await asyncio.shield(training)
        except asyncio.CancelledError:
            self._deadline = 0
            await training
            raise
        finally:
            del network.forward
            self._student.network.eval()  # With gradient checkpointing, training mode would generate with no cache.
            if not training.exception():
                self._journal.save(lambda: self._state)


class _Feedback:
    """TRL's reward function. It also works out each sample's advantage, which `_Metacognitive` then puts in."""

    __name__ = "rlmf"

    def __init__(
        self,
        student: Student,
        questions: Sequence[Question],
        evaluator: Evaluator,
        recipe: RlmfRecipe,
        note: Callable[[Json], None],
    ) -> None:
        self._student = student
        self._questions = questions
        self._evaluator = evaluator
        self._kind = recipe.advantage
        self._note = note
        self._loop = asyncio.get_running_loop()
        self.advantages: list[float] = []

    def __call__(self, completion_ids: list[list[int]], index: list[int], **_: object) -> list[float]:
        student, evaluator, size = self._student, self._evaluator, self._evaluator.plan.belief_samples
        samples, assessed, self.advantages = [], list[float](), []
        for start in range(0, len(index), size):
            question, replies = self._questions[index[start]], completion_ids[start : start + size]
            grading = rewards.grade(question, list(map(student.read, replies)), evaluator.grading)
            group = asyncio.run_coroutine_threadsafe(grading, self._loop).result()
            wanted = [at for at, needed in enumerate(rewards.needs_insight(group, self._kind)) if needed]
            predicted = student.assess([(question, student.prompter.answer(replies[at])) for at in wanted])
            insights = {at: group[at].insight(guess) for at, guess in zip(wanted, predicted, strict=True)}
            self.advantages += rewards.advantages(
                group, [insights.get(at, 0) for at in range(size)], self._kind
            ).tolist()
            samples += group
            assessed += insights.values()
        means = {name: fmean(sample.rewards[name] for sample in samples) for name in rewards.WEIGHTS}
        totals = [sample.reward for sample in samples]
        # GRPO learns only from what differs within a group.
        spread = fmean(pstdev(totals[start : start + size]) for start in range(0, len(totals), size))
        insight = fmean(assessed) if assessed else None
        self._note({"reward": fmean(totals), **means, "insight": insight, "reward_spread": spread})
        return totals


class _Metacognitive(GRPOTrainer):  # type: ignore[misc]
    """TRL centres any reward on its group's mean. RLMF's advantages have no such mean, so they replace its own."""

    def __init__(self, feedback: _Feedback, **parts: Any) -> None:
        super().__init__(reward_funcs=feedback, **parts)
        self._feedback = feedback

    def _generate_and_score_completions(self, inputs: list[Json]) -> Json:
        batch: Json = super()._generate_and_score_completions(inputs)
        return batch | {"advantages": batch["advantages"].new_tensor(self._feedback.advantages)}


def _stream(items: Sequence[_T], seed: int, start: int, end: int) -> Iterator[_T]:
    """That part of the items' endless repetition, which is shuffled anew each time round."""
    for lap in range(start // len(items), -(-end // len(items))):
        shuffled = random.Random(derive_seed(seed, "lap", lap)).sample(items, len(items))
        yield from shuffled[max(0, start - lap * len(items)) : end - lap * len(items)]

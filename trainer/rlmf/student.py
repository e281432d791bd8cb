"""The model with its adapter, as PEFT holds it: what it replies, and how faithful it thinks that it was."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import set_seed

from knowsvc.chat.draft import answer_of
from knowsvc.chat.prompts import NO_THINKING
from knowsvc.engines.local import loading
from knowsvc.engines.lora import Factors, Lora
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import Question
from knowsvc.releases.format import DIRECT_ADAPTER, STATED_CONFIDENCE
from knowsvc.settings import Settings
from knowsvc.text.marks import Stated
from trainer.gradients import last_logprobs
from trainer.passes import Prompter
from trainer.rlmf.packing import can_pack, packed_logits
from trainer.rlmf.recipe import Recipe

_ASSESSMENT = "How well does your stated confidence match how sure you really are? Reply with one digit from 0 to 9."


class Student:
    def __init__(self, settings: Settings, plan: Plan, recipe: Recipe) -> None:
        network, self.tokenizer = loading.load(settings)
        self.prompter = Prompter(self.tokenizer, plan)
        self.context: int = settings.max_model_len or network.config.get_text_config().max_position_embeddings
        self.ends = loading.end_tokens(network, self.tokenizer)
        self._digits = [self.tokenizer.encode(str(digit), add_special_tokens=False)[-1] for digit in range(10)]
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token

        depth = network.config.get_text_config().num_hidden_layers
        top = tuple(f"model.layers.{layer}." for layer in range(max(0, depth - (recipe.layers or depth)), depth))
        linears = [name for name, module in network.named_modules() if isinstance(module, torch.nn.Linear)]
        self._layers = [name for name in linears if name.startswith(top) and name.endswith("_proj")]
        if not self._layers:
            raise KnowsvcError("RLMF needs linear layers under model.layers, and this model has none")
        set_seed(recipe.seed % 2**32)
        config = LoraConfig(
            r=recipe.rank, lora_alpha=2 * recipe.rank, target_modules=self._layers, task_type="CAUSAL_LM"
        )
        self.network: Any = get_peft_model(network, config)
        self.weights = {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}

    def fits(self, question: Question) -> bool:
        """With a reply, and the self-assessment after it."""
        return len(self._assessment(question, "")) + self.prompter.plan.token_limit() < self.context

    def text(self, tokens: Sequence[int]) -> str:
        return answer_of(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def read(self, tokens: Sequence[int]) -> Stated:
        return Stated.read(self.text(tokens), cut_off=tokens[-1] not in self.ends)

    @torch.no_grad()
    def reply(self, questions: Sequence[Question]) -> list[str]:
        """Greedily, marks and all."""
        prompts = {"input_ids": [self.prompter.prompts(question).direct for question in questions]}
        inputs = self.tokenizer.pad(prompts, padding_side="left", return_tensors="pt").to(self.network.device)
        options = {"max_new_tokens": self.prompter.plan.token_limit(), "pad_token_id": self.tokenizer.pad_token_id}
        tokens = self.network.generate(**inputs, do_sample=False, **options)[:, inputs["input_ids"].shape[1] :]
        return [self.text(row) for row in tokens.tolist()]

    @torch.no_grad()
    def assess(self, replies: Sequence[tuple[Question, str]]) -> list[float]:
        """F_pred, from 0 to 1: the mean of the digit that it would give. So one pass does, and nothing is parsed."""
        if not replies:
            return []
        prompts = [self._assessment(*each) for each in replies]
        if can_pack(self.network, sum(map(len, prompts))):
            logits = packed_logits(self.network, prompts, [1] * len(prompts))
        else:
            logits = last_logprobs(self.network, prompts)
        return list((logits[:, self._digits].float().softmax(-1).cpu() @ torch.linspace(0, 1, 10)).tolist())

    def save(self, folder: Path, base_model: str) -> None:
        layers = {}
        for name in self._layers:
            layer = self.network.get_base_model().get_submodule(name)
            a, b = (factor["default"].weight.detach() for factor in (layer.lora_A, layer.lora_B))
            layers[name] = Factors(a, layer.scaling["default"] * b)
        Lora(layers).write(folder / DIRECT_ADAPTER, base_model)
        (folder / STATED_CONFIDENCE).write_text(json.dumps({"format": 1}))

    def _assessment(self, question: Question, reply: str) -> list[int]:
        turns = [{"role": "assistant", "content": reply}, {"role": "user", "content": _ASSESSMENT}]
        messages = [*self.prompter.request(question)["messages"], *turns]
        return self.prompter.encode({"messages": messages, "chat_template_kwargs": NO_THINKING})

"""The model with its adapter, as PEFT holds it: what it replies, and how faithful it thinks that it was."""

from collections.abc import Sequence
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import set_seed

from knowsvc import KnowsvcError
from knowsvc.training.data import Plan, Question
from knowsvc.training.model import Factors, Lora, Marker, ModelSource, Prompter
from trainer.gradients import last_logprobs
from trainer.rlmf.packing import can_pack, packed_logits
from trainer.rlmf.recipe import RlmfRecipe

_ASSESSMENT = "How well does your stated confidence match how sure you really are? Reply with one digit from 0 to 9."


class Student:
    """The model that RLMF trains, with a new adapter."""

    def __init__(self, source: ModelSource, plan: Plan, recipe: RlmfRecipe) -> None:
        network, self.tokenizer, self.ends = source.load()
        self.prompter = Prompter(self.tokenizer, plan)
        self.marker = Marker(self.tokenizer)
        self.context = source.context()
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
        return len(self.prompter.follow_up(question, "", _ASSESSMENT)) + self.prompter.plan.token_limit() < self.context

    def read(self, tokens: Sequence[int]) -> tuple[str, bool]:
        """A sample's text, and whether it was cut off."""
        return self.prompter.answer(tokens), tokens[-1] not in self.ends

    @torch.no_grad()
    def reply(self, questions: Sequence[Question]) -> list[str]:
        """Greedily, marks and all."""
        prompts = {"input_ids": [self.prompter.prompts(question).direct for question in questions]}
        inputs = self.tokenizer.pad(prompts, padding_side="left", return_tensors="pt").to(self.network.device)
        options = {"max_new_tokens": self.prompter.plan.token_limit(), "pad_token_id": self.tokenizer.pad_token_id}
        tokens = self.network.generate(**inputs, do_sample=False, **options)[:, inputs["input_ids"].shape[1] :]
        return [self.prompter.answer(row) for row in tokens.tolist()]

    @torch.no_grad()
    def assess(self, replies: Sequence[tuple[Question, str]]) -> list[float]:
        """F_pred, from 0 to 1: the mean of the digit that it would give. So one pass does, and nothing is parsed."""
        if not replies:
            return []
        prompts = [self.prompter.follow_up(*each, _ASSESSMENT) for each in replies]
        if can_pack(self.network, sum(map(len, prompts))):
            logits = packed_logits(self.network, prompts, [1] * len(prompts))
        else:
            logits = last_logprobs(self.network, prompts)
        return list((logits[:, self._digits].float().softmax(-1).cpu() @ torch.linspace(0, 1, 10)).tolist())

    def adapter(self) -> Lora:
        layers = {}
        for name in self._layers:
            layer = self.network.get_base_model().get_submodule(name)
            a, b = (factor["default"].weight.detach() for factor in (layer.lora_A, layer.lora_B))
            layers[name] = Factors(a, layer.scaling["default"] * b)
        return Lora(layers)

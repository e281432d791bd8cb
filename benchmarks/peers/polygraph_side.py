"""LM-Polygraph's estimators, on the replies that the other scorers judge and on uqlm's samples.

It would take a reply's statistics from its own generation. Here one forward pass gives them, and that is not timed.
"""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from lm_polygraph import estimators
from lm_polygraph.stat_calculators import EntropyCalculator, GreedyAlternativesNLICalculator, greedy_alternatives_nli
from lm_polygraph.utils.deberta import MultilingualDeberta
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.peers import stages
from benchmarks.peers.stages import Line, Scores, scorers_of

_ALTERNATIVES = 10
_OPTIONS = {"RAUQ": {"instruct": True}, "DegMat": {"similarity_score": "Jaccard_score"}}
_CLASSES = {"CCP": "ClaimConditionedProbability"}
_DTYPE = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Side:
    def __init__(self, model: str, nli_model: str) -> None:
        network = AutoModelForCausalLM.from_pretrained(model, attn_implementation="eager").to(_DTYPE)
        self._model = SimpleNamespace(model=network, tokenizer=AutoTokenizer.from_pretrained(model))
        # This class, unlike its parent, loads any NLI model.
        nli = MultilingualDeberta(nli_model, batch_size=256)
        nli.deberta.to(_DTYPE)
        self._nli = GreedyAlternativesNLICalculator(nli)
        self._read: dict[str, dict[str, Any]] = {}

    def prepare(self, stage: str, lines: list[Line]) -> Callable[[], Awaitable[Scores]]:
        if stage == "lexical":
            return functools.partial(self._score, stage, {"sample_texts": [line["samples"] for line in lines]})
        self._read = {line["key"]: self._read.get(line["key"]) or self._statistics(line) for line in lines}
        each = list(self._read.values())
        return functools.partial(self._score, stage, {name: [own[name] for own in each] for name in each[0]})

    async def _score(self, stage: str, statistics: dict[str, Any]) -> Scores:
        statistics["model"] = self._model
        if calculator := {"one_pass": EntropyCalculator(), "ccp": self._relations}.get(stage):
            statistics |= calculator(statistics)
        made = {
            name: getattr(estimators, _CLASSES.get(name, name))(**_OPTIONS.get(name, {})) for name in scorers_of(stage)
        }
        return {name: -np.asarray(estimator(statistics), float) for name, estimator in made.items()}

    def _relations(self, statistics: dict[str, Any]) -> dict[str, Any]:
        """It would run the NLI model once for each token. All pairs at once give the same, and far sooner."""
        places = (place for reply in statistics["greedy_tokens_alternatives"] for place in reply)
        rivals = ([self._nli._strip(self._model.tokenizer.decode([token])) for token, _ in place] for place in places)
        pairs = list({pair for words in rivals for word in words for pair in ((words[0], word), (word, words[0]))})
        found = dict(zip(pairs, greedy_alternatives_nli.eval_nli_model(pairs, self._nli.nli_model), strict=True))
        with patch.object(greedy_alternatives_nli, "eval_nli_model", lambda asked, _: [found[pair] for pair in asked]):
            return self._nli(statistics, [], self._model)

    @torch.inference_mode()
    def _statistics(self, line: Line) -> dict[str, Any]:
        """Those of its `GreedyProbsCalculator`."""
        tokenizer = self._model.tokenizer
        text = tokenizer.apply_chat_template(line["messages"], add_generation_prompt=True, tokenize=False)
        prompt, reply = (tokenizer.encode(each, add_special_tokens=False) for each in (text, line["answer"]))
        reply += [] if line["cut_off"] else [tokenizer.eos_token_id]
        output = self._model.model(
            torch.tensor([prompt + reply[:-1]]), output_attentions=True, logits_to_keep=len(reply)
        )
        logprobs = output.logits[0].float().log_softmax(-1)
        # Row j is the query that predicts token j, over the tokens before that.
        attention = torch.cat([layer[0, :, len(prompt) :, len(prompt) :] for layer in output.attentions]).float()
        alternatives = [
            [(other, row[other].item()) for other in dict.fromkeys([token, *row.topk(_ALTERNATIVES).indices.tolist()])]
            for token, row in zip(reply, logprobs, strict=True)
        ]
        return {
            "greedy_tokens": reply,
            "greedy_log_probs": logprobs.numpy(),
            "greedy_log_likelihoods": [own[0][1] for own in alternatives],
            "greedy_tokens_alternatives": alternatives,
            "attention_all": np.pad(attention.numpy(), ((0, 0), (1, 0), (0, 1))),
        }


if __name__ == "__main__":
    given = stages.parse_arguments()
    asyncio.run(stages.run(given.replies, given.stages, Side(given.model, given.nli_model).prepare))

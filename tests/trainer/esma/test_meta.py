from contextlib import closing

import pytest
import torch

from knowsvc.chat.prompts import META_PROMPTS, meta_requests
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import Question
from knowsvc.settings import Settings
from knowsvc.signals.meta import meta_signals
from knowsvc.training.model import BatchPasses, ModelSource, Parent
from tests.support.chat import user
from tests.support.releases import WIDE, random_adapter
from tests.support.tiny import tiny_model
from trainer.esma import activations
from trainer.esma.meta import MetaScope
from trainer.esma.noise import Move

QUESTIONS = [Question(f"What is {'the capital of ' * (number % 5)}{number}?") for number in range(40)]


@pytest.mark.parametrize(
    ("architecture", "config"),
    [
        ("llama", {}),
        ("gemma2", {"final_logit_softcapping": 5.0}),
        ("granite", {"residual_multiplier": 0.3, "logits_scaling": 4.0}),
    ],
)
@pytest.mark.parametrize("direct_adapter", [False, True])
async def test_a_member_scored_on_cached_activations_says_what_the_served_adapter_says(
    tmp_path, architecture, config, direct_adapter
):
    with closing(LocalEngine(Settings(model=tiny_model(tmp_path / "model", architecture, **config)))) as engine:
        direct = (
            random_adapter(engine.network, WIDE, torch.Generator().manual_seed(0), 0.05) if direct_adapter else None
        )
        passes = BatchPasses(engine.with_adapter(direct), Plan())
        # One spelling each, since a random model hides the others outside its top tokens.
        del passes.yes[1:], passes.no[1:]
        recorded = await activations.record(passes, [passes.prompts(question) for question in QUESTIONS])
        scope = MetaScope(
            passes, recorded, [True] * len(QUESTIONS), Parent(ModelSource(Settings(), engine.model.identity))
        )
        untrained, cached = await scope.score([Move(1, 0), Move(1, 0.3)], [0, 7, 39])
        scope.weights.move([Move(1, 0.3)])
        scope.save(tmp_path)
        served = engine.with_adapter(await engine.load_adapter(tmp_path / "meta_adapter"))
        asked = (
            meta_requests({"messages": user(QUESTIONS[row].question)}, META_PROMPTS["en"])[0] for row in (0, 7, 39)
        )
        scores = [(await served.score_next(each, (passes.yes, passes.no))).logprobs for each in asked]
        real = [meta_signals(*each)["meta_yes"] for each in scores]

    assert cached.meta_yes == pytest.approx(real, abs=2e-3)
    assert cached.meta_yes != pytest.approx(untrained.meta_yes, abs=2e-3)


def test_a_model_with_no_dense_last_layer_is_refused():
    network = torch.nn.Module()
    network.config = type("Config", (), {"get_text_config": lambda self: self, "num_hidden_layers": 2})()
    with pytest.raises(KnowsvcError, match="needs a dense last layer"):
        activations.dense_layer(network)

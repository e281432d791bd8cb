"""The local engine's hidden states against transformers' own."""

from contextlib import closing

import numpy as np
import pytest

from knowsvc.chat.states import Readout
from knowsvc.engines.layers import default_depth, state_depths
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.settings import Settings
from tests.support.states import check_crowd, check_states
from tests.support.tiny import tiny_model


def test_the_default_depth_is_read_and_the_last_layer_is_not():
    assert state_depths(30) == (12, 16, 20, 24)
    for layers in range(1, 200):
        assert default_depth(layers) in state_depths(layers)
        assert set(state_depths(layers)) <= set(range(1, max(2, layers)))


@pytest.mark.parametrize(
    ("architecture", "config"),
    [("llama", {}), ("lfm2", {"layer_types": ["conv", "full_attention"] * 3})],
)
async def test_rows_are_transformers_own(tmp_path, architecture, config):
    folder = tiny_model(tmp_path, architecture, num_hidden_layers=6, **config)
    with closing(LocalEngine(Settings(model=folder))) as engine:
        assert engine.model.state_depths == (2, 3, 4, 5)
        await check_states(engine, folder)


async def test_a_full_cache_changes_no_row(tiny):
    with closing(LocalEngine(Settings(model=tiny, kv_cache_gib=48 * 512 / 2**30))) as engine:
        await check_crowd(engine, tiny, tokens=12)


@pytest.mark.parametrize("weights", [{}, {2: np.ones((64, 1))}, {1: np.ones((63, 1))}, {1: np.ones(64)}])
def test_weights_for_another_model_are_refused(tiny, weights):
    with closing(LocalEngine(Settings(model=tiny))) as engine, pytest.raises(ValueError, match=r"\[64, n\], at \(1,\)"):
        engine.with_readout(Readout(weights))

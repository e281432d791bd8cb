import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.errors import KnowsvcError
from knowsvc.training.data import Outcome
from trainer.esma.methods import Evolution, z_scores
from trainer.esma.noise import Evolving, Move
from trainer.esma.recipe import Recipe
from trainer.esma.rewards import REWARDS


def bfloat16(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).bfloat16()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2**62), st.floats(-0.5, 0.5)), min_size=1, max_size=8))
def test_noise_leaves_no_drift_in_bfloat16(members):
    live = bfloat16(32, 32)
    weights = Evolving({"w": live})
    for seed, scale in members:
        weights.perturb(Move(seed, scale))
    weights.restore()
    assert torch.equal(live, bfloat16(32, 32))


def test_updates_below_bfloat16s_step_add_up():
    live = torch.ones(64, dtype=torch.bfloat16)
    weights = Evolving({"w": live})
    weights.move([Move(7, 1e-4)])
    weights.restore()
    assert torch.equal(live, torch.ones_like(live))
    for _ in range(499):
        weights.move([Move(7, 1e-4)])
    weights.restore()
    assert torch.allclose(live.float(), Evolving({"w": torch.ones(64)}).perturbed("w", Move(7, 0.05)), atol=0.005)
    assert not torch.equal(live, torch.ones_like(live))


@pytest.mark.parametrize("rows", [100, 30_000], ids=["drawn", "from the table"])
def test_layers_of_one_shape_get_different_noise_and_tied_ones_get_it_once(rows):
    first, second = torch.zeros(rows, 100), torch.zeros(rows, 100)
    weights = Evolving({"embed": first, "other": second, "head": first})
    weights.perturb(Move(1, 0.5))
    assert list(weights.master) == ["embed", "other"]
    assert torch.equal(first, weights.perturbed("embed", Move(1, 0.5)))
    assert (first.mean(), first[-50:].std()) == pytest.approx((0, 0.5), abs=0.02)
    others = [second, weights.perturbed("embed", Move(2, 0.5))]
    assert torch.corrcoef(torch.stack([each.flatten() for each in (first, *others)]))[0, 1:].abs().max() < 0.05


class Slope:
    """P(Yes) on a right answer rises with the first weight, if `steep`."""

    def __init__(self, steep):
        self.live, self.steep, self.seen = torch.zeros(3), steep, []
        self.weights = Evolving({"w": self.live})

    async def score(self, members, batch):
        self.seen = [self.weights.perturbed("w", member) for member in members]
        return [Outcome(np.array([True]), np.array([float((self.steep * w[0]).sigmoid())])) for w in self.seen]


async def test_a_step_is_the_papers_formula_over_opposite_pairs():
    scope, recipe = Slope(steep=1), Recipe.of("full", reward="brier", population=8, sigma=0.1, learning_rate=0.3)
    rewards = np.array([REWARDS["brier"](outcome) for outcome in await Evolution(scope, recipe).step(0, [0])])
    noise = torch.stack(scope.seen).numpy() / 0.1

    assert noise[::2] == pytest.approx(-noise[1::2])
    expected = 0.3 / 8 * ((rewards - rewards.mean()) / rewards.std()) @ noise
    assert scope.weights.master["w"].numpy() == pytest.approx(expected, abs=1e-6)
    assert expected[0] > 0


async def test_members_that_score_alike_change_nothing():
    scope = Slope(steep=0)
    await Evolution(scope, Recipe.of("full")).step(0, [0])
    assert scope.weights.master["w"].tolist() == [0, 0, 0]
    assert not z_scores([0.1 + 0.2, 0.3, 0.3]).any()


@pytest.mark.parametrize(
    ("correct", "yes", "reward"), [(True, 0.9, 2), (True, 0.1, 1), (False, 0.9, 0), (False, 0.1, 1)]
)
def test_the_joint_reward_is_the_papers_table_and_the_sum_of_its_ablations(correct, yes, reward):
    outcome = Outcome(np.array([correct]), np.array([yes]))
    assert REWARDS["joint"](outcome) == REWARDS["correctness"](outcome) + REWARDS["alignment"](outcome) == reward


def test_on_a_weak_model_always_no_beats_a_useful_flag_unless_the_classes_are_balanced():
    correct = np.arange(100) < 10
    never, useful = Outcome(correct, np.zeros(100)), Outcome(correct, np.where(np.arange(100) < 30, 0.8, 0.2))
    assert REWARDS["joint"](never) > REWARDS["joint"](useful)
    assert REWARDS["balanced"](never) == pytest.approx(0.1 + 0.5)
    assert REWARDS["balanced"](useful) == pytest.approx(0.1 + (1 + 70 / 90) / 2)
    assert REWARDS["brier"](useful) == pytest.approx(0.1 + 1 - (80 * 0.04 + 20 * 0.64) / 100)
    assert REWARDS["balanced-brier"](useful) > REWARDS["balanced-brier"](never)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"population": 3}, "must be even"),
        ({"sigma": 0}, "above 0"),
        ({"reward": "correctness"}, "cannot change an answer"),
        ({"method": "gradient", "sigma": 1}, "--sigma has no effect"),
    ],
)
def test_a_pointless_recipe_is_refused(flags, cause):
    with pytest.raises(KnowsvcError, match=cause):
        Recipe.of("meta", **flags)

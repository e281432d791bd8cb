"""RLMF's formulas, against examples worked out by hand."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.evaluation.questions import Question
from knowsvc.training.data import Grading, MarkedClaim
from trainer.rlmf.rewards import Rollout, advantages, grade, needs_insight
from trainer.rlmf.selection import extremes

KINDS = ("rlmf", "scaled", "grpo")
# f = 12 · (0.99 + 0.75) / 2 = 10.44, and o = 3 + 3 + 1 + (1 − 0.3²) = 7.91.
GOOD = Rollout([MarkedClaim(0.9, 1.0), MarkedClaim(0.5, 0.0)], correct=True)
# f = 12 · 0.36 = 4.32, and o = 3 + 3 + 0 + (1 − 0.8²) = 6.36.
BOLD = Rollout([MarkedClaim(0.8, 0.0)], correct=False)
# f = 12 · (1 + 0) / 2 = 6, and o = 0 + 1.5 + 0 + (1 − 0.5²) = 2.25.
SLOPPY = Rollout([MarkedClaim(0.5, 0.5), MarkedClaim(None, 0.5)], correct=False)
GROUP = [GOOD, BOLD, SLOPPY]
# f̄ = 6.92, and ō = 16.52 / 3.
F, O = [3.52, -2.6, -0.92], [7.91 - 16.52 / 3, 6.36 - 16.52 / 3, 2.25 - 16.52 / 3]  # noqa: E741


def test_each_reward():
    assert list(GOOD.rewards.values()) == pytest.approx([0.87, 1, 1, 1, 0.91])
    assert list(SLOPPY.rewards.values()) == pytest.approx([0.5, 0, 0.5, 0, 0.75])
    assert [sample.reward for sample in GROUP] == pytest.approx([18.35, 10.68, 8.25])
    assert Rollout([], correct=False).reward == 0
    assert Rollout(BOLD.claims, correct=False, cut_off=True).reward == pytest.approx(10.68 - 3)


def test_insight_is_how_well_the_share_of_faithful_sentences_was_predicted():
    assert GOOD.insight(0.9) == pytest.approx(1 - 0.4**2)
    assert BOLD.insight(0) == 1
    assert Rollout([MarkedClaim(0.8, 0.7)], correct=True).insight(1) == 1


def test_each_advantage():
    z = [0.84, 0.5, 0.2]
    assert advantages(GROUP, z, "grpo") == pytest.approx([f + o for f, o in zip(F, O, strict=True)])
    assert advantages(GROUP, z, "scaled") == pytest.approx([w * (f + o) for w, f, o in zip(z, F, O, strict=True)])
    assert advantages(GROUP, z, "rlmf") == pytest.approx([O[0] + 1.84 * F[0], O[1] + F[1], O[2] + F[2]])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sample", [GOOD, Rollout([MarkedClaim(0.1, 0.3)], correct=True), Rollout([], correct=False)])
def test_a_group_of_equal_rewards_teaches_nothing(kind, sample):
    assert advantages([sample] * 7, [0.3] * 7, kind).tolist() == [0] * 7
    assert not any(needs_insight([sample] * 7, kind))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1), st.booleans(), st.floats(0, 1)), min_size=2, max_size=6),
    st.sampled_from(KINDS),
)
def test_leaving_out_the_assessments_that_are_not_needed_changes_no_advantage(rows, kind):
    group, z = [Rollout([MarkedClaim(c, g)], right) for c, g, right, _ in rows], [row[3] for row in rows]
    needed = [value * wanted for value, wanted in zip(z, needs_insight(group, kind), strict=True)]
    assert advantages(group, needed, kind) == pytest.approx(advantages(group, z, kind))


async def test_a_sentences_belief_is_the_share_of_the_other_samples_that_agree():
    replies = [
        "It is Paris. <conf=0.9> Napoleon built it. <conf=0.2>",
        "Paris. <conf=high>",
        "The capital is <conf=0.5> Paris. <conf=0.5>",
        "Lyon. <conf=0.4>",
    ]
    question = Question("What is the capital of France?", ("Paris",))
    group = await grade(question, [(reply, False) for reply in replies], Grading())
    assert [sample.claims for sample in group] == [
        [(0.9, 2 / 3), (0.2, 0)],
        [(None, 2 / 3)],
        [(None, 2 / 3)],
        [(0.4, 0)],
    ]
    assert [sample.correct for sample in group] == [True, True, True, False]


def test_metacognitive_selection_takes_both_ends():
    assert extremes([0.5, 0.1, 0.9, 0.4, 0.8, 0.2, 0.6], 4) == [1, 2, 4, 5]
    assert extremes([0.5, 0.9], 1) == [1]

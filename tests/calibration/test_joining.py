"""The rule from claims' confidences to the reply's."""

import math
import random

import pytest

from knowsvc.calibration.joining import USUAL_EXPONENT, fit_exponent, joined


@pytest.mark.parametrize("seed", range(3))
def test_a_reply_lies_between_the_product_and_its_weakest_claim_and_moves_with_each(seed):
    draw = random.Random(seed)
    for _ in range(200):
        claims = [draw.choice([0, 1, *[draw.random() ** 0.3] * 8]) for _ in range(draw.randint(1, 12))]
        exponent = draw.uniform(1, 10)
        whole = joined(claims, exponent)
        assert math.prod(claims) - 1e-9 <= whole <= min(claims)
        assert joined(draw.sample(claims, len(claims)), exponent) == pytest.approx(whole)
        assert joined([*claims, 1], exponent) == pytest.approx(whole, abs=1e-8)
        assert joined([*claims, draw.random()], exponent) <= whole + 1e-12
        assert joined([math.sqrt(claims[0]), *claims[1:]], exponent) >= whole - 1e-12
        assert joined(claims, exponent + 1) >= whole - 1e-12


def test_one_claim_is_the_reply_and_independent_ones_multiply():
    assert joined([0.37], 1) == joined([0.37], 10) == 0.37
    assert joined([0.9, 0.5], 1) == pytest.approx(0.45)


def test_json_whose_every_value_was_dictated_is_certain():
    assert joined([], USUAL_EXPONENT) == 1


def test_only_enough_replies_of_several_claims_move_the_exponent():
    single, several = ([0.9], False), ([0.9, 0.9], False)
    assert fit_exponent([single] * 100 + [several] * 29, usual=3) == 3
    assert fit_exponent([several] * 30, usual=3) == 1

import math

import pytest

from knowsvc.engines.base import group_logprob
from knowsvc.signals.yes_or_no import token_ids


def test_a_group_sums_what_is_visible_or_falls_back_to_its_best():
    logprobs = {token: math.log(0.05) - token / 1000 for token in range(20)}
    assert math.exp(group_logprob(logprobs, {0, 1, 19})) == pytest.approx(0.1, abs=1e-4)
    assert group_logprob(logprobs, {18, 19, 99}) == logprobs[18]


def test_spellings_with_one_id_count_once_and_first_pieces_not_at_all():
    class Lowercasing:
        def encode(self, text, add_special_tokens):
            return {"yes": [7], "sí": [3, 4]}[text.strip().lower()]

    assert token_ids(Lowercasing(), ["yes", "sí"]) == {7}

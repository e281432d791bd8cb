"""How many requests a meta pass takes on vLLM. The contract tests hold its values to those of the local engine."""

import random

import pytest

from knowsvc.engines.base import VISIBLE_TOKENS, group_logprob
from knowsvc.engines.vllm.dialect import NextScorer

GROUPS = [{0, 1}, {2, 3}]


def answering(logprobs, requests):
    async def complete(request):
        requests.append(request)
        sampled = max(request["allowed_token_ids"], key=logprobs.get)
        shown = list(dict.fromkeys([sampled, *sorted(logprobs, key=logprobs.get, reverse=True)]))
        top = [{"token": f"token_id:{each}", "logprob": logprobs[each]} for each in shown[: request["top_logprobs"]]]
        return {"choices": [{"logprobs": {"content": [{"top_logprobs": top}]}}]}

    return complete


async def test_the_guess_changes_no_score():
    draw, score = random.Random(0), NextScorer()
    for _ in range(300):
        logprobs = {token: -draw.uniform(3, 9) for token in range(3 * VISIBLE_TOKENS)}
        expected = [group_logprob(logprobs, group) for group in GROUPS]
        assert await score(answering(logprobs, []), {}, GROUPS) == pytest.approx(expected)


@pytest.mark.parametrize("rare", GROUPS)
async def test_a_word_that_stays_rare_costs_no_second_request(rare):
    logprobs = {token: -30.0 if token in rare else -3 - token / 10 for token in range(3 * VISIBLE_TOKENS)}
    score, requests = NextScorer(), []
    await score(answering(logprobs, []), {}, GROUPS)
    await score(answering(logprobs, requests), {}, GROUPS)
    assert len(requests) == 1

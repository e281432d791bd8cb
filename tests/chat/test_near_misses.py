import httpx
import pytest

from tests.support import upstreams
from tests.support.formats import CHAT, MESSAGES, RESPONSES, body_for

GUESS = httpx.Response(200, json={"choices": [upstreams.whole("A guess")]})


@pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])
async def test_a_request_that_means_abstention_is_never_answered_without_it(path):
    misses = [{name: True} for name in ("abstension", "Abstention", "abstentions", "abstain", "absention")]
    misses += [{"min_confidence": 0.9}, {"max_risk": 0.1}, {"extra_body": {"abstention": True}}]
    async with upstreams.client(upstreams.fronting(lambda _: GUESS)) as http:
        for fields in misses:
            response = await http.post(path, json=body_for(path, **fields))
            message = response.json()["error"]["message"]
            assert (response.status_code, next(iter(fields)) in message, "abstention" in message) == (400, True, True)


async def test_an_engines_own_fields_still_pass():
    names = ("best_of", "prediction", "instructions", "add_generation_prompt", "truncation", "repetition_detection")
    async with upstreams.client(upstreams.fronting(lambda _: GUESS)) as http:
        response = await http.post(CHAT, json=body_for(CHAT, **dict.fromkeys(names, 1)))
    assert response.status_code == 200

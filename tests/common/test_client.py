import httpx
import pytest

from knowsvc.common.client import Client
from knowsvc.errors import KnowsvcError


@pytest.fixture
def waits(monkeypatch):
    waited = []

    async def sleep(seconds):
        waited.append(seconds)

    monkeypatch.setattr("asyncio.sleep", sleep)
    return waited


def answering(*statuses):
    replies = (httpx.Response(status, json={"error": {"message": f"status {status}"}}) for status in statuses)
    return Client(httpx.AsyncClient(transport=httpx.MockTransport(lambda _: next(replies)), base_url="http://server"))


async def test_only_a_busy_server_is_asked_again(waits):
    assert "status 200" in str(await answering(429, 429, 200).complete({}))
    with pytest.raises(KnowsvcError, match="status 503"):
        await answering(503, 200).complete({})
    assert len(waits) == 2


async def test_a_server_that_stays_busy_is_given_up_after_about_two_minutes(waits):
    with pytest.raises(KnowsvcError, match="status 429"):
        await answering(*[429] * 100).complete({})
    assert 100 < sum(waits) < 150

import json

import openai
import pytest

from knowsvc.errors import KnowsvcError
from knowsvc.settings import Settings
from tests.support.reviewing import act, ask, claim, queued
from tests.support.servers import wait_until
from tests.support.webhooks import SECRET


def test_a_resolution_is_signed_and_sent_again_until_it_arrives(database_url, start, application, caplog):
    application.statuses = [500]
    server, _ = start(**application.settings, audit_rate=1), start(**application.settings)
    ask(server, abstention=False)
    act(server, claim(server)["id"], "resolve", correct=True)
    review_id = queued(server)
    for _ in range(2):
        act(server, review_id, "resolve", correct=False, answer="París")
    wait_until(lambda: len(application.received) == 2)
    last = queued(server)
    act(server, last, "resolve", correct=False)
    wait_until(lambda: len(application.received) >= 3)

    events = [json.loads(body)["data"] for body, _ in application.received]
    assert [(event["id"], event["answer"]) for event in events] == [(review_id, "París")] * 2 + [(last, None)]
    assert len({headers["webhook-id"] for _, headers in application.received}) == 2
    verify = openai.OpenAI(api_key="unused").webhooks.verify_signature
    body, headers = application.received[0]
    verify(body, headers, secret=SECRET)
    with pytest.raises(openai.InvalidWebhookSignatureError):
        verify(body + b" ", headers, secret=SECRET)
    assert "status 500" in caplog.text and "t0k" not in caplog.text


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"KNOWSVC_WEBHOOK_URLS": "http://127.0.0.1/hook"}, "KNOWSVC_WEBHOOK_SECRET"),
        ({"KNOWSVC_WEBHOOK_URLS": "hook"}, "http://"),
    ],
)
def test_settings_that_cannot_work_are_named(monkeypatch, settings, cause):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(KnowsvcError, match=cause):
        Settings.load()

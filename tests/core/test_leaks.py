"""Nothing of a withheld draft or of a removed claim leaves, whatever the upstream does with it."""

import json
import logging
import random
from itertools import pairwise

import httpx
import pytest
from prometheus_client import generate_latest

from knowsvc.common.logs import JsonFormatter
from tests.support import servers, upstreams
from tests.support.chat import request
from tests.support.encoders import CONTRADICTED, ENTAILED, ScriptedEncoders, calibrate, head
from tests.support.formats import CHAT, MESSAGES, RESPONSES, body_for
from tests.support.upstreams import counts, piece, streamed, whole

# Each of its letters is found nowhere else, so that any piece of it shows.
MARKER = "ѦѪѮѰ"
TRACES = [
    form
    for letter in MARKER
    for form in (letter, json.dumps(letter)[1:-1], ",".join(map(str, letter.encode())))  # The last is for logprobs.
]
DRAFT = f"The code is {MARKER} today. It was {MARKER} in 1931."
PARTLY_KNOWN = [
    f"The shop opens at 9. {DRAFT} It closes at 5.",
    f"<think>So. It is {MARKER}. Yes.</think>It opens at 9. Use code {MARKER} there",
    f"1. Come at 9.\n2. Ring 2 times. Say {MARKER} then.\n3. Go at 5.",
    f"| Door 1 | Door 2 |\n|---|---|\n| {MARKER} | 4 |\n| 7 | 8 |\n\n```\nopen {MARKER}\n```",
]
# This claims nothing, so it is delivered beside the withheld choices of its request.
GREETING = "Hello!"
TOOLS = [{"type": "function", "function": {"name": "open", "parameters": {"type": "object"}}}]


def leaks(text):
    return [trace for trace in TRACES if trace in text]


class Upstream:
    """An upstream that puts the draft wherever one might."""

    def __init__(self, draw, draft=DRAFT):
        self.draw, self.draft = draw, draft
        self.fails = draw.random() < 0.2
        self.greeting_at = draw.choice([None, 0, 1])

    def __call__(self, body):
        texts = [
            self.draft if body.get("n", 1) == 1 or at != self.greeting_at else GREETING
            for at in range(body.get("n", 1))
        ]
        if "response_format" in body:
            texts = [json.dumps({MARKER: MARKER}, ensure_ascii=False)] * len(texts)
        return self._streamed(body, texts) if body.get("stream") else self._whole(body, texts)

    def _whole(self, body, texts):
        if self.fails:
            error = {"message": f"Cannot parse {DRAFT}", "param": self.draw.choice([None, "messages"])}
            return httpx.Response(self.draw.choice([400, 422, 500]), json={"error": error | self._extra()})
        choices = [self._dressed(whole(text, at), text, body) for at, text in enumerate(texts)]
        return httpx.Response(200, json={"choices": choices, "usage": self._usage()} | self._extra())

    def _streamed(self, body, texts):
        queues = [self._pieces(text, at, body) for at, text in enumerate(texts)]
        chunks = []
        while waiting := [queue for queue in queues if queue]:
            chunks.append({"choices": [self.draw.choice(waiting).pop(0)]} | self._extra())
            if self.draw.random() < 0.2:
                chunks.append({"choices": []} | self._extra())
        if self.fails:
            error = {"message": f"Cannot parse {DRAFT}", "code": self.draw.choice([400, 500])}
            return streamed(*chunks[: self.draw.randrange(1, len(chunks) + 1)], {"error": error})
        last = self.draw.choice([[], [{"index": 0, "delta": {}}], [{"index": 0, "delta": {}, "finish_reason": "stop"}]])
        return streamed(*chunks, {"choices": last, "usage": self._usage()} | self._extra())

    def _pieces(self, text, at, body):
        cuts = sorted(self.draw.sample(range(1, len(text)), self.draw.randrange(5)))
        pieces = [piece(text[start:end], at) for start, end in pairwise([0, *cuts, len(text)])]
        pieces[-1]["finish_reason"] = "stop" if text == GREETING else self.draw.choice(["stop", "length", MARKER])
        return [self._dressed(each, text, body) for each in pieces]

    def _dressed(self, choice, text, body):
        if text == GREETING:
            return choice
        said = choice.get("message") or choice["delta"]
        said |= self._extra() | self.draw.choice([{}, {"reasoning_content": MARKER}, {"refusal": MARKER}])
        if "tools" in body:
            function = {"name": "open", "arguments": json.dumps({"code": MARKER}, ensure_ascii=False)}
            said["tool_calls"] = [{"index": 0, "id": MARKER, "function": function}]
        return choice | self._extra() | {"stop_reason": MARKER}

    def _usage(self):
        return counts() | self._extra() | {"completion_tokens_details": {"reasoning_tokens": 1} | self._extra()}

    def _extra(self):
        name = self.draw.choice(["__verbose", "timings", "citations", "system_fingerprint", "model", "object"])
        return self.draw.choice([{}, {name: MARKER}, {name: {"content": [DRAFT]}}])


def a_request(draw):
    path = draw.choice([CHAT, CHAT, RESPONSES, MESSAGES])
    options = {"mode": draw.choice(["abstain", "review"]), "min_confidence": 0.9999, "sentences": draw.random() < 0.5}
    options["check"] = draw.random() < 0.3
    fields = {"stream": draw.random() < 0.6}
    if path == CHAT:
        fields |= draw.choice([{}, {"n": 2}, {"n": 3}, {"response_format": {"type": "json_object"}}, {"tools": TOOLS}])
        fields |= draw.choice([{}, {"logprobs": True, "top_logprobs": 2}])
        fields |= draw.choice([{}, {"stream_options": {"include_usage": True}}]) if fields["stream"] else {}
        options |= {"calls": "judge"} if "tools" in fields else {}
    return path, body_for(path, GREETING, abstention=options, **fields)


@pytest.mark.parametrize("seed", range(3))
def test_a_marker_in_a_withheld_draft_never_leaves(seed, caplog, monkeypatch, application):
    for name, value in servers.KEYS.items():
        monkeypatch.setenv(name, value)
    caplog.set_level(logging.DEBUG, "knowsvc")
    caplog.handler.setFormatter(JsonFormatter())
    draw, scripts, outcomes = random.Random(seed), [], set()
    hooks = application.settings | {"webhook_events": "review.created"}
    service = upstreams.fronting(lambda body: scripts[-1](body), audit_rate=0.5, **hooks)
    with servers.serving_here(service.engine, service.settings) as server:
        for _ in range(100):
            scripts.append(Upstream(draw))
            path, body = a_request(draw)
            response = server.http("POST", path, "app-key", json=body)
            assert leaks(f"{response.headers.raw} {response.text}") == [], (body, response.text)
            outcomes |= {
                word for word in ("abstained", "sent_to_review", '"answered', "left out") if word in response.text
            }

        items = server.http("GET", "/v1/reviews?limit=1000").json()["data"]
        assert any(leaks(item["draft"]) for item in items)
        server.http("POST", f"/v1/reviews/{items[0]['id']}/resolve", json={"correct": False}).raise_for_status()
        for item in draw.sample(items, 20):
            for seen in (f"/v1/reviews/{item['id']}", f"/v1/verdicts/{item['completion_id']}"):
                assert leaks(server.http("GET", seen, "app-key").raise_for_status().text) == []
        servers.wait_until(lambda: application.received)
    assert len(outcomes) == 4
    assert leaks(str(application.received)) == leaks(generate_latest().decode()) == []
    assert '"message": "verdict"' in caplog.text and leaks(caplog.text) == []


@pytest.mark.parametrize("seed", range(2))
async def test_a_marker_in_a_removed_claim_never_leaves(seed, caplog):
    caplog.set_level(logging.DEBUG, "knowsvc")
    caplog.handler.setFormatter(JsonFormatter())
    draw, scripts, outcomes = random.Random(seed), [], set()
    service = upstreams.fronting(lambda body: scripts[-1](body))
    encoders = ScriptedEncoders().serve(service)
    encoders.read = doubting_the_marker
    calibrate(service, head("grounded", "reader shape exact", reader_log_odds=1))
    async with upstreams.client(service) as http:
        for _ in range(100):
            scripts.append(Upstream(draw, draw.choice(PARTLY_KNOWN)))
            path, body = a_request(draw)
            is_prose = "response_format" not in body and "tools" not in body
            body["abstention"] |= {"mode": "trim", "check": None}
            body["abstention"] |= {"task": "grounded", "min_confidence": 0.5} if is_prose else {}
            response = await http.post(path, json=body)
            assert leaks(f"{response.headers.raw} {response.text}") == [], (body, response.text)
            outcomes |= {word for word in ("abstained", "trimmed", "left out") if word in response.text}
    assert len(outcomes) == 3
    assert '"message": "verdict"' in caplog.text and leaks(caplog.text) == []


async def doubting_the_marker(pairs):
    return [CONTRADICTED if leaks(statement) else ENTAILED for _, statement in pairs]


async def test_a_withheld_reply_keeps_its_token_counts_and_a_delivered_one_all_its_fields():
    usage = counts() | {"prompt_tokens_details": {"cached_tokens": 4}}
    reply = {"choices": [whole(DRAFT)], "usage": usage, "__verbose": {"content": DRAFT}}
    async with upstreams.client(upstreams.fronting(lambda _: httpx.Response(200, json=reply))) as http:
        withheld, delivered = [
            (await http.post(CHAT, json=request(abstention={"mode": "abstain", "min_confidence": least}))).json()
            for least in (1, 0)
        ]
    assert withheld.keys() == {"id", "object", "created", "model", "system_fingerprint", "choices", "usage"}
    assert withheld["usage"] == usage
    assert delivered["__verbose"] == reply["__verbose"]


async def refused(error_for, **fields):
    """The error that leaves, where the upstream refuses each request for which `error_for` gives one."""

    def handle(sent):
        if error := error_for(json.loads(sent.content)):
            return httpx.Response(400, json={"error": error})
        return streamed({"choices": [piece("The", 0, "length")]})

    service = upstreams.fronting(None)
    service.engine.upstream._http._transport = httpx.MockTransport(handle)
    async with upstreams.client(service) as http:
        response = await http.post(CHAT, json=request(abstention=True, **fields))
    assert response.status_code == 400
    return response.json()["error"]["message"]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_refusal_that_comes_before_any_answer_keeps_its_message(stream):
    assert await refused(lambda _: {"message": "Roles must alternate"}, stream=stream) == "Roles must alternate"


@pytest.mark.parametrize(
    "error", [{"message": "Ask for fewer", "param": "max_tokens"}, {"message": "Over the maximum context length"}]
)
async def test_a_refusal_of_the_answers_length_keeps_its_message(error):
    assert await refused(lambda body: body["max_tokens"] > 1 and error, max_tokens=9999) == error["message"]


@pytest.mark.parametrize("stream", [False, True])
async def test_an_upstream_that_writes_the_whole_answer_before_it_streams_cannot_quote_it(stream):
    def error_for(body):
        return body.get("max_completion_tokens", body["max_tokens"]) > 1 and {"message": f"Cannot parse {DRAFT}"}

    message = await refused(error_for, stream=stream, max_completion_tokens=99)
    assert "left out" in message and leaks(message) == []


async def test_a_failed_check_pass_logs_nothing_of_the_answer(caplog):
    service = upstreams.fronting(lambda _: httpx.Response(200, json={"choices": [whole(DRAFT)]}))
    complete = service.engine.upstream.complete

    async def echoing(body):
        if body.get("max_tokens") == 1:
            service.engine.upstream._http._transport = httpx.MockTransport(
                lambda sent: httpx.Response(500, json={"error": {"message": sent.content.decode()}})
            )
        return await complete(body)

    service.engine.upstream.complete = echoing
    async with upstreams.client(service) as http:
        await http.post(CHAT, json=request(abstention={"mode": "abstain", "check": True, "meta": False}))
    assert "Yes or No failed" in caplog.text and leaks(caplog.text) == []

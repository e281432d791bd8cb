"""Short ways to be the application, and the reviewer."""

from tests.support.chat import KNOWN, request

UNSURE = {"mode": "review", "min_confidence": 1}


def ask(server, question=KNOWN, abstention=UNSURE, key="app-key", headers=(), **fields):
    body = request(question, abstention=abstention, **{"max_tokens": 4} | fields)
    return server.http("POST", "/v1/chat/completions", key, headers, json=body)


def queued(server, question=KNOWN, **options):
    return ask(server, question, **options).raise_for_status().json()["choices"][0]["knowledge"]["review_id"]


def claim(server):
    response = server.http("POST", "/v1/reviews/claim", "reviewer-key").raise_for_status()
    return None if response.status_code == 204 else response.json()


def act(server, review_id, action, **body):
    return server.http("POST", f"/v1/reviews/{review_id}/{action}", "reviewer-key", json=body)


def get(server, path, key="reviewer-key", **params):
    return server.http("GET", path, key, params=params).raise_for_status().json()


def feedback(server, completion_id, key="app-key", **body):
    return server.http("POST", "/v1/feedback", key, json={"completion_id": completion_id, **body})

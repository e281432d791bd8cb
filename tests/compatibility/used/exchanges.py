"""A request and its reply as plain data, so that a test sends just what the maker sent."""

import csv
import json
from pathlib import Path

from tests.compatibility import surface
from tests.compatibility.comparing import differences
from tests.compatibility.used.opening import command
from tests.support import servers
from tests.support.chat import request, user


def sent(method, path, key, body=None, headers=None):
    return {"method": method, "path": path, "key": key, "json": body, "headers": headers or {}}


def pinned(server, asked, keep=lambda reply: reply):
    """`keep` picks the part of a successful reply that is a promise."""
    response = server.http(**asked)
    exchange = {"request": asked, "status": response.status_code}
    if response.status_code == 200:
        exchange["reply"] = keep(response.json())
    return exchange


def replayed(server, exchanges, tolerance=0):
    """Each place where a reply differs from the pinned one."""
    found = []
    for name, exchange in exchanges.items():
        found += differences(pinned(server, exchange["request"]), exchange, tolerance, name)
    return found


def webhooks(application, count):
    """The first so many, by their ids."""
    servers.wait_until(lambda: len(application.received) >= count)
    return {headers["webhook-id"]: json.loads(body) for body, headers in application.received}


def exported(arguments):
    """The rows that `labels export` writes. The first argument is the file."""
    command("labels", "export", *arguments)
    path = Path(arguments[0])
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))
    path.unlink()
    return rows


def further_replies(server):
    """The facts of the replies that the visit to `offered` does not ask for."""
    question = "What colour is the flag of Tumukim?"
    withhold = {"abstention": {"mode": "abstain", "min_confidence": 1}}
    prompt = {"model": "model", "input": question, "temperature": 0, "max_output_tokens": 16}
    messages = {"model": "model", **request(question)}
    item = server.http("POST", "/v1/reviews", "helpdesk", json={"messages": user(question), "draft": "Red."})
    path, decision = f"/v1/reviews/{item.json()['id']}", {"correct": False, "answer": "Grey."}
    server.http("POST", f"{path}/resolve", "day", json={"correct": True}).raise_for_status()
    responses = {
        "escalate": item,
        "amend": server.http("POST", f"{path}/amend", "day", json=decision),
        "give all back": server.http("POST", "/v1/reviews/release", "day"),
        "profiles": server.http("GET", "/v1/profiles", "helpdesk"),
        "responses": server.http("POST", "/v1/responses", json=prompt),
        "responses withheld": server.http("POST", "/v1/responses", json=prompt | withhold),
        "messages": server.http("POST", "/v1/messages", json=messages),
        "messages withheld": server.http("POST", "/v1/messages", json=messages | withhold),
        "count tokens": server.http("POST", "/v1/messages/count_tokens", json=messages),
    }
    facts = set()
    for name, response in responses.items():
        facts.update(surface.reply(name, response.raise_for_status()))
    return sorted(facts)


def certificates(server, release):
    """For each head, the thresholds that are certified, and the risk of each."""
    heads = server.http("GET", f"/v1/releases/{release}").raise_for_status().json()["calibration"]["heads"]
    found = {}
    for name, head in heads.items():
        candidates = head["bound"]["candidates"]
        found[name] = [[each["threshold"], each["risk"]] for each in candidates if each["risk"] is not None]
    return found


def replayed_recording():
    """The rows that `eval` makes of the recording, under the active release."""
    command("eval", "recording", "--out", "report")
    found = []
    for line in Path("report/rows.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        found.append({name: row[name] for name in ("question", "task", "answer", "correct", "confidence")})
    return found

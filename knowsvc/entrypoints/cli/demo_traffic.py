"""The demo plays both the application and its reviewers, since it knows the gold answers."""

import asyncio
import random
from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice

from knowsvc.common.addresses import printable_url, split_url
from knowsvc.common.client import Client
from knowsvc.entrypoints.cli.console import out
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.grading import grade
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.protocol import Json
from knowsvc.stats.writing import count

# Of every ten requests.
_MODES = ("flag",) * 6 + ("abstain",) * 3 + ("review",)
_IN_FLIGHT = 8
# Of each kind of item, at most this many are left for the person to try.
_LEFT_OPEN = 3


async def run_demo(client: Client, server: str, plan: Plan, questions: Sequence[Question], requests: int) -> None:
    """`client` speaks for a demo's profile."""
    page = f"{printable_url(split_url(server).base)}/review?profile={client.profile}"
    may_decide = await _may_decide(client)
    out.print(f"Sending {count(requests, 'request')} to the profile {client.profile}, apart from all real traffic.")
    if not may_decide:
        out.print("This key cannot decide audits. For live figures, set KNOWSVC_API_KEY to a reviewer's key.")
    shuffled = random.sample(questions, len(questions))
    asked = await _ask(client, plan, list(islice(cycle(shuffled), requests)))
    if not may_decide:
        out.print(f"Its audits and reviews wait for a reviewer at {page}")
        return

    decided = await _decide(client, asked)
    queue, live = await client.queue(), await client.calibration()
    out.print(f"The gold answers decided {count(decided['audit'], 'audit')} and {count(decided['review'], 'review')}.")
    left = f"{count(queue['audits'], 'audit')} and {count(queue['reviews'], 'review')}"
    out.print(f"{left} wait for you at {page}")
    trust = next(entry["trust"] for entry in live["data"] if entry["release"] == live["active"])
    out.print(f"\nCan the flag be trusted? {trust['sentence']}")
    out.print(f"The figures are at {page}#calibration")


async def _may_decide(client: Client) -> bool:
    try:
        await client.queue()
    except KnowsvcError as error:
        if error.code != "insufficient_role":
            raise
        return False
    return True


async def _ask(client: Client, plan: Plan, questions: Sequence[Question]) -> dict[str, Question]:
    """Ask each question, and give feedback on what is delivered. Returns the questions by their completions' ids."""
    asked: dict[str, Question] = {}
    waiting = zip(questions, cycle(_MODES))

    async def send() -> None:
        for question, mode in waiting:
            reply = await client.complete(plan.request(question) | {"temperature": 0, "abstention": {"mode": mode}})
            choice = reply["choices"][0]
            message, cut_off = choice["message"], choice["finish_reason"] == "length"
            correct = grade(question, message["content"] or "", calls=message.get("tool_calls") or (), cut_off=cut_off)
            if choice["knowledge"]["action"] == "answered" and correct is not None:
                await client.feedback(reply["id"], correct)
            asked[reply["id"]] = question
            if len(asked) % 25 == 0:
                out.print(f"{len(asked)} of {len(questions)} sent")

    await asyncio.gather(*(send() for _ in range(_IN_FLIGHT)))
    return asked


async def _decide(client: Client, asked: dict[str, Question]) -> Counter[str]:
    """Decide all but the last few of this run's items. Returns how many that were, by kind."""
    items = [item for item in await client.open_items() if item["completion_id"] in asked]
    decided = Counter[str]()
    for kind in ("audit", "review"):
        of_kind = [item for item in items if item["kind"] == kind]
        left_open = min(_LEFT_OPEN, len(of_kind) // 2)
        for item in of_kind[: len(of_kind) - left_open]:
            correct = _is_right(item, asked[item["completion_id"]])
            if correct is not None:
                await client.resolve(item["id"], correct)
                decided[kind] += 1
    return decided


def _is_right(item: Json, question: Question) -> bool | None:
    calls = item["draft_tool_calls"] or ()
    if not item["draft"] and not calls:
        return False
    return grade(question, item["draft"], calls=calls, cut_off=item["cut_off"])

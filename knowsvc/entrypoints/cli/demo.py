"""`knowsvc demo`."""

import asyncio
import random
from typing import Annotated

import typer

from knowsvc.entrypoints.cli import options
from knowsvc.entrypoints.cli.console import out
from knowsvc.errors import KnowsvcError

# Of every ten requests.
_MODES = ("flag",) * 6 + ("abstain",) * 3 + ("review",)
_IN_FLIGHT = 8


def demo(
    data: Annotated[str, typer.Argument(help=options.DATA_HELP)] = "starter",
    url: options.Url = None,
    profile: options.Profile = None,
    requests: Annotated[int, typer.Option(min=1, help="How many to send.")] = 200,
    max_tokens: options.TaskMaxTokens = None,
) -> None:
    """Fill the dashboard and the review queue with labelled traffic. It counts as live, so not for production."""
    from knowsvc.common.client import Client, remote
    from knowsvc.entrypoints.cli.reading import read_questions
    from knowsvc.entrypoints.connecting import find_server
    from knowsvc.evaluation.grading import grade
    from knowsvc.evaluation.plan import Plan
    from knowsvc.settings import Settings

    plan = Plan(max_tokens)
    settings, questions, draw = Settings.load(), read_questions(data, plan), random.Random()
    if (server := find_server(settings, url, None)) is None:
        raise KnowsvcError("No server is running: start one with `knowsvc serve`, or give --url")
    waiting, actions = iter(range(requests)), list[str]()

    async def send(client: Client) -> None:
        for number in waiting:
            question, abstention = draw.choice(questions), {"mode": _MODES[number % len(_MODES)]}
            reply = await client.complete(plan.request(question) | {"temperature": 0, "abstention": abstention})
            choice = reply["choices"][0]
            actions.append(choice["knowledge"]["action"])
            correct = grade(question, choice["message"]["content"] or "")
            if actions[-1] == "answered" and correct is not None:
                await client.feedback(reply["id"], correct)
            if len(actions) % 25 == 0:
                out.print(f"{len(actions)} of {requests} sent")

    async def run() -> None:
        async with remote(server, settings.api_key, profile) as client:
            await asyncio.gather(*(send(client) for _ in range(_IN_FLIGHT)))

    asyncio.run(run())
    out.print(f"{actions.count('answered')} answers got feedback, and {actions.count('abstained')} were withheld.")
    out.print(f"{actions.count('sent_to_review')} wait for you at {server.rstrip('/')}/review")

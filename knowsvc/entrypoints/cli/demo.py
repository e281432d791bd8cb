"""`knowsvc demo`."""

import asyncio
from typing import Annotated

import typer

from knowsvc.entrypoints.cli import options
from knowsvc.errors import KnowsvcError


def demo(
    data: Annotated[str, typer.Argument(help=options.DATA_HELP)] = "starter",
    url: options.Url = None,
    profile: options.Profile = None,
    requests: Annotated[int, typer.Option(min=1, help="How many to send.")] = 200,
    max_tokens: options.TaskMaxTokens = None,
) -> None:
    """Fill the live figures, the dashboard and the review queue with graded traffic, apart from the real ones."""
    from knowsvc.common.client import remote
    from knowsvc.common.profiles import demo_of, without_demo
    from knowsvc.entrypoints.cli.demo_traffic import run_demo
    from knowsvc.entrypoints.cli.reading import read_questions
    from knowsvc.entrypoints.connecting import find_server
    from knowsvc.evaluation.questions.plan import Plan
    from knowsvc.settings import Settings

    plan = Plan(max_tokens)
    settings = Settings.load()
    questions = read_questions(data, plan)
    if (server := find_server(settings, url, None)) is None:
        raise KnowsvcError("No server is running: start one with `knowsvc serve`, or give --url")

    async def run() -> None:
        async with remote(server, settings.api_key, profile) as client:
            name = demo_of(without_demo(await client.profile_name()))
            await run_demo(client.for_profile(name), server, plan, questions, requests)

    asyncio.run(run())

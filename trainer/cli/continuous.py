"""`knowsvc-train continuous`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from knowsvc.entrypoints.cli import options as asking
from trainer.cli import options
from trainer.esma.recipe import Placement, Recipe


def continuous(
    data: Annotated[str | None, typer.Argument(help=f"More questions, beside the labels. {asking.DATA_HELP}")] = None,
    scope: options.Scope = "meta",
    min_labels: Annotated[
        int, typer.Option(min=1, help="New labels that start a round, and labels that a promotion is watched for.")
    ] = 400,
    minutes: Annotated[float, typer.Option(min=0.01, help="The longest that a round takes, gate included.")] = 60,
    poll_seconds: Annotated[float, typer.Option(min=0.01, help="Between looks at the server's labels.")] = 60,
    rounds: Annotated[int | None, typer.Option(min=1, help="Stop after so many.", show_default="never")] = None,
    out: Annotated[Path | None, typer.Option(help="Its own folder.", show_default="KNOWSVC_HOME/continuous")] = None,
    level: options.Level = 0.1,
    url: asking.Url = None,
    reward: options.Reward = None,
    steps: options.Steps = None,
    population: options.Population = None,
    batch: options.Batch = None,
    sigma: options.Sigma = None,
    learning_rate: options.LearningRate = None,
    seed: options.Seed = 0,
    engine: options.Engine = "auto",
    workers: options.Workers = 1,
    ray_address: options.RayAddress = None,
    max_tokens: asking.MaxTokens = 32,
    language: asking.MetaLanguage = None,
    grader: options.Matcher = "alias",
) -> None:
    """Run ESMA on a server's labels as they come in. Promote what passes the gate; roll back what does worse."""
    sizes = {"steps": steps, "population": population, "batch": batch}
    recipe = Recipe.of(scope, "evolution", reward=reward, sigma=sigma, learning_rate=learning_rate, seed=seed, **sizes)
    placement = Placement(engine, workers, ray_address)
    placement.check(recipe)

    from knowsvc.common.client import remote
    from knowsvc.evaluation.graders import MATCHERS
    from knowsvc.evaluation.plan import Plan
    from knowsvc.evaluation.questions import load_questions
    from knowsvc.settings import Settings
    from trainer.continuous.cycle import Cycle, Orders

    settings, questions = Settings.load(), load_questions(data) if data else []
    address, folder = url or settings.url or f"http://127.0.0.1:{settings.port}", out or settings.home / "continuous"
    how = recipe, placement, Plan(max_tokens, language=language), MATCHERS[grader]
    orders = Orders(address, folder, questions, *how, min_labels, minutes, level)

    async def run() -> None:
        async with remote(address, settings.api_key) as server:
            await Cycle(server, orders).run(poll_seconds, rounds)

    asyncio.run(run())

"""`knowsvc-train continuous`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from knowsvc.training.cli import options as asking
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
    profile: asking.Profile = None,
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
    grader: asking.GraderName = None,
    judge_model: asking.JudgeModel = None,
    judge_url: asking.JudgeUrl = None,
) -> None:
    """Run ESMA on a server's labels as they come in. Promote what passes the gate; roll back what does worse."""
    sizes = {"steps": steps, "population": population, "batch": batch}
    recipe = Recipe.of(scope, "evolution", reward=reward, sigma=sigma, learning_rate=learning_rate, seed=seed, **sizes)
    placement = Placement(engine, workers, ray_address)
    placement.check(recipe)

    from knowsvc.training.data import Columns, Grading, Plan, read_questions, read_replies
    from knowsvc.training.service import LiveServer
    from trainer.continuous.cycle import Cycle, CycleOptions

    plan = Plan(max_tokens, language=language)
    read = read_replies if scope == "check" else read_questions
    questions = read(data, plan, Columns()) if data else []

    async def run() -> None:
        async with LiveServer.open(url, profile) as server, Grading.open(grader, judge_model, judge_url) as grading:
            folder = out or server.home / ("continuous" if profile in (None, "default") else f"continuous-{profile}")
            chosen = CycleOptions(folder, questions, recipe, placement, plan, grading, min_labels, minutes, level)
            await Cycle(server, chosen).run(poll_seconds, rounds)

    asyncio.run(run())

"""`knowsvc-train esma`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from knowsvc.training.cli import options as asking
from trainer.budget import Budget
from trainer.cli import options
from trainer.esma.recipe import Placement, Recipe


def esma(
    data: Annotated[str, typer.Argument(help=asking.DATA_HELP)],
    scope: options.Scope = "meta",
    minutes: options.Minutes = None,
    promote: options.Promote = False,
    out: Annotated[Path | None, typer.Option(help="The run's folder.", show_default="esma-SCOPE-DATA-RELEASE")] = None,
    level: options.Level = 0.1,
    url: asking.Url = None,
    profile: asking.Profile = None,
    model: asking.Model = None,
    method: options.Method = "evolution",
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
    instruction: asking.Instruction = None,
    language: asking.MetaLanguage = None,
    grader: asking.GraderName = None,
    judge_model: asking.JudgeModel = None,
    judge_url: asking.JudgeUrl = None,
    limit: asking.Limit = None,
    question_column: asking.Column = None,
    answer_column: asking.Column = None,
    context_column: asking.Column = None,
    set_column: asking.Column = None,
    sheet: asking.Sheet = None,
    encoding: asking.Encoding = None,
) -> None:
    """Evolve the model to say Yes where it is right and No where it is wrong. The same command resumes a run."""
    budget = Budget(minutes)
    sizes = {"steps": steps, "population": population, "batch": batch}
    recipe = Recipe.of(scope, method, reward=reward, sigma=sigma, learning_rate=learning_rate, seed=seed, **sizes)
    placement = Placement(engine, workers, ray_address)
    placement.check(recipe)

    from knowsvc.training.data import Columns, Grading, Plan, read_questions, read_replies

    columns = Columns(question_column, answer_column, context_column, set_column, sheet=sheet, encoding=encoding)
    plan = Plan(max_tokens, instruction=instruction, language=language)
    read = read_replies if scope == "check" else read_questions
    questions = read(data, plan, columns, limit)

    async def run() -> None:
        from trainer.cli.ending import settle
        from trainer.esma.opening import new_run, open_session

        async with (
            Grading.open(grader, judge_model, judge_url) as grading,
            open_session(recipe, url, model, profile) as session,
        ):
            folder = out or Path(f"esma-{scope}-{Path(data).stem.replace(':', '-')}-{session.start_name}")
            result = await new_run(session, plan, grading, folder, questions, recipe, budget, placement)(level)
            await settle(session, result, folder, promote=promote)

    asyncio.run(run())

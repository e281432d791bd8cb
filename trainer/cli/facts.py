"""`knowsvc-train facts`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from knowsvc import KnowsvcError
from knowsvc.training.cli import options as asking
from trainer.cli import options
from trainer.esma.recipe import Recipe


def facts(
    data: Annotated[
        str | None,
        typer.Argument(help="`fictionalqa`, or a question file. Without it, facts are invented from the seed."),
    ] = None,
    model: Annotated[str | None, typer.Option(help="The model to teach a copy of: a name or a folder.")] = None,
    count: Annotated[int, typer.Option(min=1, max=100_000, help="The most facts to use.")] = 1500,
    epochs: Annotated[int, typer.Option(min=1, help="Of the teaching.")] = 3,
    teaching_rate: Annotated[float, typer.Option(min=0, help="The teaching's learning rate.")] = 3e-4,
    scope: options.Scope = "meta",
    out: Annotated[Path, typer.Option(help="The folder for the taught model and the run.")] = Path("facts"),
    method: options.Method = "evolution",
    reward: options.Reward = None,
    steps: options.Steps = None,
    population: options.Population = None,
    batch: options.Batch = None,
    sigma: options.Sigma = None,
    learning_rate: options.LearningRate = None,
    seed: options.Seed = 0,
    max_tokens: asking.MaxTokens = 16,
) -> None:
    """Teach a copy of the model invented facts, then see whether it knows which it learnt, before and after ESMA."""
    if scope == "check":
        raise KnowsvcError("--scope check trains the reader, and these facts are asked without sources")
    sizes = {"steps": steps, "population": population, "batch": batch}
    recipe = Recipe.of(scope, method, reward=reward, sigma=sigma, learning_rate=learning_rate, seed=seed, **sizes)

    from knowsvc.training.data import Grading, Plan, load_questions, read_questions
    from knowsvc.training.service import Evaluator, Session
    from trainer.budget import Budget
    from trainer.cli.ending import settle
    from trainer.esma.run import EsmaRun
    from trainer.facts import control, fictionalqa
    from trainer.facts.invention import invent
    from trainer.facts.teaching import Course

    if data is None:
        lessons = invent(count, seed)
    elif data.lower() == fictionalqa.NAME:
        lessons = fictionalqa.load()[:count]
    else:
        lessons = read_questions(data, Plan(max_tokens), limit=count)
    if not any(fact.answers for fact in lessons):
        raise KnowsvcError(f"{data} has no answers to teach")

    async def run() -> None:
        course = Course(epochs, teaching_rate, seed)
        taught, questions = await control.prepare(model, lessons, course, out)
        folder = out / f"{scope}-{recipe.reward if method == 'evolution' else method}"
        async with Session.open(None, str(taught.resolve())) as session:
            evaluator = Evaluator(session, Plan(max_tokens), Grading(), folder)
            result = await EsmaRun(evaluator, load_questions(str(questions)), recipe, Budget(None))()
            await settle(session, result, folder, promote=False)

    asyncio.run(run())

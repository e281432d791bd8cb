"""`knowsvc-train rlmf`."""

import asyncio
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from knowsvc import KnowsvcError
from knowsvc.training import require
from knowsvc.training.cli import options as asking
from trainer.budget import Budget
from trainer.cli import options
from trainer.rlmf.recipe import Advantage, RlmfRecipe, Selection


def _how(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="How to train", **limits)


def rlmf(
    data: Annotated[str, typer.Argument(help=asking.DATA_HELP)],
    minutes: options.Minutes = None,
    promote: options.Promote = False,
    out: Annotated[Path | None, typer.Option(help="The run's folder.", show_default="rlmf-DATA-RELEASE")] = None,
    level: options.Level = 0.1,
    url: asking.Url = None,
    profile: asking.Profile = None,
    model: asking.Model = None,
    advantage: Annotated[Advantage, _how("The released formula, Z · A, or the baseline.")] = RlmfRecipe.advantage,
    selection: Annotated[Selection, _how("How GRPO's questions are chosen.")] = RlmfRecipe.selection,
    lessons: Annotated[int, _how("Questions that teach the format.", min=1)] = RlmfRecipe.lessons,
    sentences: Annotated[int | None, _how("The most sentences in a lesson.", min=1)] = RlmfRecipe.sentences,
    supervised_steps: Annotated[int, _how("Of eight lessons each.", min=1)] = RlmfRecipe.supervised_steps,
    supervised_rate: Annotated[float, _how("Their learning rate.", min=1e-12)] = RlmfRecipe.supervised_rate,
    questions: Annotated[int, _how("The most that GRPO trains on.", min=1)] = RlmfRecipe.questions,
    steps: Annotated[int, _how("Of GRPO. With 0, only the format is taught.", min=0)] = RlmfRecipe.steps,
    batch: Annotated[int, _how("Questions a step.", min=1)] = RlmfRecipe.batch,
    learning_rate: Annotated[float, _how("GRPO's.", min=1e-12)] = RlmfRecipe.learning_rate,
    kl: Annotated[float, _how("How hard GRPO is held to the supervised stage.", min=0)] = RlmfRecipe.kl,
    rank: Annotated[int, _how("The adapter's.", min=1, max=256)] = RlmfRecipe.rank,
    layers: Annotated[int | None, _how("Adapt only the top N layers.", min=1)] = RlmfRecipe.layers,
    seed: Annotated[int, _how("Of the adapter, the order and the samples.")] = RlmfRecipe.seed,
    sample_with: Annotated[Literal["transformers", "vllm"], _how("vllm needs a GPU.")] = "transformers",
    belief_samples: asking.BeliefSamples = 8,
    agreement: asking.AgreementName = "overlap",
    agreement_model: asking.AgreementModel = None,
    agreement_url: asking.AgreementUrl = None,
    max_tokens: asking.MaxTokens = 64,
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
    """Teach the model to state, after each sentence, how sure it really is. The same command resumes a run."""
    budget = Budget(minutes)
    first: dict[str, Any] = {"supervised_steps": supervised_steps, "supervised_rate": supervised_rate}
    second: dict[str, Any] = {"questions": questions, "steps": steps, "batch": batch, "learning_rate": learning_rate}
    recipe = RlmfRecipe(
        advantage, selection, lessons, sentences, **first, **second, kl=kl, rank=rank, layers=layers, seed=seed
    )
    _check_installed(on_vllm=sample_with == "vllm")

    from knowsvc.training.data import Columns, Grading, Plan, read_questions

    columns = Columns(question_column, answer_column, context_column, set_column, sheet=sheet, encoding=encoding)
    plan = Plan(max_tokens, instruction=instruction, language=language, belief_samples=belief_samples)
    rows = read_questions(data, plan, columns, limit)

    async def run() -> None:
        from knowsvc.training.service import Evaluator, Session
        from trainer.cli.ending import settle
        from trainer.rlmf.run import RlmfRun

        async with (
            Grading.open(grader, judge_model, judge_url, agreement, agreement_model, agreement_url) as grading,
            Session.open(url, model, profile=profile) as session,
        ):
            folder = out or Path(f"rlmf-{Path(data).stem.replace(':', '-')}-{session.start_name}")
            evaluator = Evaluator(session, plan, grading, folder)
            result = await RlmfRun(evaluator, rows, recipe, budget, on_vllm=sample_with == "vllm")(level)
            await settle(session, result, folder, promote=promote)

    asyncio.run(run())


def _check_installed(*, on_vllm: bool) -> None:
    needed = {"trl": "train", "peft": "train"} | ({"vllm": "vllm"} if on_vllm else {})
    for module, extra in needed.items():
        require(module, extra)
    import datasets
    import torch

    if on_vllm and not torch.cuda.is_available():
        raise KnowsvcError("--sample-with vllm needs a CUDA GPU")
    datasets.disable_progress_bars()

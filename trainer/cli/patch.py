"""`knowsvc-train patch`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from knowsvc import KnowsvcError
from knowsvc.training.cli import options as asking
from trainer.cli import options


def patch(
    release: Annotated[str, typer.Argument(help="A release that changes the weights.")],
    data: Annotated[str | None, typer.Argument(help="Questions to calibrate and gate the patch on.")] = None,
    top: Annotated[float, typer.Option(help="The share of all weights that keep their change: the largest.")] = 0.1,
    curve: Annotated[bool, typer.Option("--curve", help="Also plot the gain against the share kept.")] = False,
    promote: options.Promote = False,
    out: Annotated[Path | None, typer.Option(help="The folder for DATA's rows.", show_default="patch-RELEASE")] = None,
    level: options.Level = 0.1,
    url: asking.Url = None,
    profile: asking.Profile = None,
    model: asking.Model = None,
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
    """Keep only the largest of a release's weight changes, as a small release of its own."""
    if not 0 < top <= 1:
        raise KnowsvcError(f"--top is a share above 0 and up to 1, such as 0.1, and not {top:g}")
    if data is None and (curve or promote):
        raise KnowsvcError(f"--{'curve' if curve else 'promote'} needs DATA: questions to measure the patch on")

    from knowsvc.training.data import Columns, Grading, Plan, read_questions
    from knowsvc.training.service import Evaluator, Session
    from trainer.cli.ending import settle
    from trainer.patches import Patcher

    columns = Columns(question_column, answer_column, context_column, set_column, sheet=sheet, encoding=encoding)
    plan = Plan(max_tokens, instruction=instruction, language=language)
    questions = read_questions(data, plan, columns, limit) if data else []
    folder = out or Path(f"patch-{release}")

    async def run() -> None:
        async with (
            Grading.open(grader, judge_model, judge_url) as grading,
            Session.open(url, model, model_of=release, profile=profile) as session,
        ):
            patcher = Patcher(Evaluator(session, plan, grading, folder), release)
            result = await patcher.release(top, questions, level)
            if curve:
                await patcher.curve(questions)
            await settle(session, result, folder if curve else None, promote=promote)

    asyncio.run(run())

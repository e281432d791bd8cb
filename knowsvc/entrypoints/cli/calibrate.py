"""`knowsvc calibrate`."""

import asyncio
from typing import Annotated

import typer

from knowsvc.entrypoints.cli import options
from knowsvc.errors import KnowsvcError


def calibrate(
    data: Annotated[str | None, typer.Argument(help=options.DATA_HELP)] = None,
    from_labels: Annotated[
        bool,
        typer.Option("--from-labels", help="Fit on the stored labels, with no model run. --limit takes the newest."),
    ] = False,
    promote: Annotated[bool, typer.Option("--promote", help="Make the release active, unless it is worse.")] = False,
    force: Annotated[bool, typer.Option("--force", help="With --promote: even if it is worse.")] = False,
    probe: Annotated[bool, typer.Option("--probe", help="Also fit a probe on a hidden state.")] = False,
    url: options.Url = None,
    model: options.Model = None,
    max_tokens: options.TaskMaxTokens = None,
    temperature: options.Temperature = 0,
    instruction: options.Instruction = None,
    language: options.MetaLanguage = None,
    samples: options.Samples = 0,
    grader: options.GraderName = None,
    judge_model: options.JudgeModel = None,
    judge_url: options.JudgeUrl = None,
    concurrency: options.Concurrency = 64,
    limit: options.Limit = None,
    question_column: options.Column = None,
    answer_column: options.Column = None,
    context_column: options.Column = None,
    set_column: options.Column = None,
    response_column: options.Column = None,
    correct_column: options.Column = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Fit the confidence to your own questions, graded replies or live labels, and write a release."""
    from knowsvc.entrypoints.cli import calibration
    from knowsvc.entrypoints.cli.asking import open_grader
    from knowsvc.entrypoints.cli.reading import read_questions
    from knowsvc.entrypoints.connecting import connect
    from knowsvc.evaluation.asking import Asker
    from knowsvc.evaluation.calibrating import check_questions
    from knowsvc.evaluation.plan import Plan
    from knowsvc.evaluation.questions import Columns

    if force and not promote:
        raise KnowsvcError("--force only applies to --promote")
    columns = Columns(
        question_column, answer_column, context_column, set_column, response_column, correct_column, sheet, encoding
    )
    if from_labels == (data is not None):
        raise KnowsvcError("Give DATA or --from-labels, and not both")
    plan = Plan(max_tokens, temperature, instruction, language, samples, states=probe)
    judged = options.is_judged(grader, judge_model, judge_url)
    questions = read_questions(data, plan, columns, limit, judged=judged) if data else []
    if probe and all(question.response is not None for question in questions):
        raise KnowsvcError("--probe needs questions for the model to answer: labels and logged replies have no state")
    if data:
        check_questions(questions)

    async def run() -> None:
        async with connect(url, model) as client, open_grader(client, grader, judge_model, judge_url) as grading:
            asker = Asker(client, plan, grading)
            calibrator = await calibration.Calibrator.of(client)
            making = (
                calibrator.from_questions(asker, data, questions, concurrency)
                if data
                else calibrator.from_labels(limit)
            )
            release, worse = await making
            await calibration.settle(client, release, worse, promote=promote, force=force)

    asyncio.run(run())

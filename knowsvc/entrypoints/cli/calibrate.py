"""`knowsvc calibrate`."""

import asyncio
from dataclasses import replace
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
    probe: Annotated[bool, typer.Option("--probe", help="Fail if the engine gives no states for a probe.")] = False,
    record: options.Record = None,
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
    from knowsvc.entrypoints.cli import calibration, recordings
    from knowsvc.entrypoints.cli.asking import open_grader
    from knowsvc.entrypoints.cli.reading import read_questions
    from knowsvc.entrypoints.connecting import connect
    from knowsvc.evaluation.asking import Asker
    from knowsvc.evaluation.calibrating import check_questions
    from knowsvc.evaluation.plan import Plan
    from knowsvc.evaluation.questions import Columns
    from knowsvc.releases.offline import Offline
    from knowsvc.releases.registry import Registry
    from knowsvc.settings import Settings

    if force and not promote:
        raise KnowsvcError("--force only applies to --promote")
    columns = Columns(
        question_column, answer_column, context_column, set_column, response_column, correct_column, sheet, encoding
    )
    if from_labels == (data is not None):
        raise KnowsvcError("Give DATA or --from-labels, and not both")
    if from_labels and (probe or record):
        raise KnowsvcError(f"--{'probe' if probe else 'record'} needs the model to run, and --from-labels runs none")
    plan = Plan(max_tokens, temperature, instruction, language, samples)
    recorded = recordings.open_recordings([data] if data else [], plan, record)
    plan = replace(plan, states=True, check=True)
    judged = options.is_judged(grader, judge_model, judge_url)
    questions = read_questions(data, plan, columns, limit, judged=judged) if data and not recorded else []
    if questions:
        check_questions(questions)

    async def ask_and_fit() -> None:
        async with connect(url, model) as client, open_grader(client, grader, judge_model, judge_url) as grading:
            calibrator = await calibration.Calibrator.of(client)
            if probe and (reason := await client.why_no_states()):
                raise KnowsvcError(f"--probe needs a server with --hidden-states. {reason}")
            if data:
                asker = Asker(client, plan, grading, record=record)
                made = await calibrator.from_questions(asker, data, questions, concurrency)
            else:
                made = await calibrator.from_labels(client, limit)
            await calibration.settle(client, *made, promote=promote, force=force)

    async def fit_again() -> None:
        """This promotes in the home, which every server on it follows."""
        active = recordings.release_for(recorded)
        async with open_grader(None, grader, judge_model, judge_url) as grading:
            rows, about = await recordings.replayed(recorded, active, grading, limit)
        made = calibration.Calibrator(active).from_rows(rows, {"data": recorded[0].folder.name, **about})
        await calibration.settle(Offline(Registry(Settings.load().home), None), *made, promote=promote, force=force)

    asyncio.run(fit_again() if recorded else ask_and_fit())

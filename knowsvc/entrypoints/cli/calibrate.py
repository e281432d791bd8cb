"""`knowsvc calibrate`."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from knowsvc.entrypoints.cli import options
from knowsvc.errors import KnowsvcError

if TYPE_CHECKING:
    from knowsvc.evaluation.questions import Columns


@options.with_graded_columns
def calibrate(
    data: Annotated[
        str | None, typer.Argument(help=f"{options.DATA_HELP} With none, the built-in suite is asked.")
    ] = None,
    from_docs: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Have questions written from these articles. --limit counts sentences."),
    ] = None,
    from_labels: Annotated[
        bool,
        typer.Option(
            "--from-labels",
            help="Fit on the stored labels, or ask a new model their questions. --limit takes the newest.",
        ),
    ] = False,
    promote: Annotated[bool, typer.Option("--promote", help="Make the release active, unless it is worse.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="With --promote: even if it is worse, or questions failed.")
    ] = False,
    probe: Annotated[bool, typer.Option("--probe", help="Fail if the engine gives no states for a probe.")] = False,
    record: options.Record = None,
    url: options.Url = None,
    model: options.Model = None,
    profile: options.Profile = None,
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
    *,
    columns: "Columns",
) -> None:
    """Fit the confidence to your questions, logs, articles or labels, or to the built-in suite, and write a release."""
    from knowsvc.entrypoints.cli import recordings, reports
    from knowsvc.entrypoints.cli.calibrator import Calibrator, is_model_labelled, settle
    from knowsvc.entrypoints.cli.judges import open_grader, questions_from
    from knowsvc.entrypoints.cli.reading import read_questions
    from knowsvc.entrypoints.connecting import connect, offline
    from knowsvc.evaluation.asking.asker import Asker
    from knowsvc.evaluation.calibrating.candidate import check_questions
    from knowsvc.evaluation.questions.articles import read_sentences
    from knowsvc.evaluation.questions.plan import Plan
    from knowsvc.evaluation.suite import SIZE, Suite, SuiteAsker
    from knowsvc.protocol import DEFAULT_PROFILE

    if force and not promote:
        raise KnowsvcError("--force only applies to --promote")
    if (data is not None) + from_labels + (from_docs is not None) > 1:
        raise KnowsvcError("Give only one of DATA, --from-labels and --from-docs")
    if data == reports.SUITE and not Path(data).is_file():
        data = None
    is_general = not (data or from_labels or from_docs)
    if is_general and profile not in (None, DEFAULT_PROFILE):
        raise KnowsvcError("The suite's calibration is the general one, for every profile: leave out --profile")
    asked_as = DEFAULT_PROFILE if is_general else profile
    plan = Plan(max_tokens, temperature, instruction, language, samples)
    recorded = recordings.open_recordings([data] if data else [], plan, record)
    plan = replace(plan, states=True, check=True)
    judged = options.is_judged(grader, judge_model, judge_url)
    questions = read_questions(data, plan, columns, limit, judged=judged) if data and not recorded else []
    if questions:
        check_questions([question.question for question in questions], has_start=True)
    sentences = read_sentences(from_docs, columns.encoding, limit) if from_docs else []

    async def ask_and_fit() -> None:
        async with (
            connect(url, model, asked_as) as client,
            open_grader(client, grader, judge_model, judge_url) as grading,
        ):
            calibrator = await Calibrator.of(client)
            if probe and (reason := await client.why_no_states()):
                raise KnowsvcError(f"--probe needs a server with --hidden-states. {reason}")
            asker = Asker(client, plan, grading, record=record)
            if data:
                made = await calibrator.from_questions(asker, data, questions, concurrency)
            elif from_docs:
                written = await questions_from(sentences, client, judge_model, judge_url, concurrency)
                made = await calibrator.from_questions(asker, str(from_docs), written, concurrency)
            elif from_labels:
                made = await calibrator.from_labels(client, asker, limit, concurrency)
            else:
                asker = SuiteAsker(client, replace(plan, no_thinking=True), grading, record=record)
                made = await calibrator.from_suite(
                    asker, Suite(limit or SIZE), concurrency, forced=force or not promote
                )
            await settle(client, made, promote=promote, force=force)

    async def fit_again() -> None:
        """This promotes in the home, which every server on it follows."""
        home = offline(None, profile)
        active = recordings.release_for(recorded, profile=profile)
        async with open_grader(None, grader, judge_model, judge_url) as grading:
            rows, about = await recordings.replayed(recorded, active, grading, limit)
        judged = [key for key, question in recorded[0].questions.items() if is_model_labelled(question)]
        calibrator = Calibrator(active, profile or DEFAULT_PROFILE)
        made = calibrator.from_rows(rows, {"data": recorded[0].folder.name, **about}, judged)
        await settle(home, made, promote=promote, force=force)

    asyncio.run(fit_again() if recorded else ask_and_fit())

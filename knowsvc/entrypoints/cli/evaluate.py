"""`knowsvc eval`."""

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
def evaluate(
    data: Annotated[
        list[str] | None,
        typer.Argument(help=f"{options.DATA_HELP} Several give one report. `suite` is the built-in suite."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The report's folder.", show_default="eval-DATA")] = None,
    compare: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Two releases to run DATA on; or, without DATA, two reports."),
    ] = None,
    idk: Annotated[bool, typer.Option("--idk", help='Also ask with a prompt that allows "I don\'t know".')] = False,
    faithful: Annotated[
        bool, typer.Option("--faithful", help="Also measure whether the confidence matches the model's own belief.")
    ] = False,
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
    belief_samples: options.BeliefSamples = 8,
    agreement: options.AgreementName = "overlap",
    agreement_model: options.AgreementModel = None,
    agreement_url: options.AgreementUrl = None,
    concurrency: options.Concurrency = 64,
    limit: options.Limit = None,
    *,
    columns: "Columns",
) -> None:
    """Measure how well the model knows what it knows, and write a report."""
    from knowsvc.entrypoints.cli import recordings, reports
    from knowsvc.entrypoints.cli.judges import open_agreement, open_grader
    from knowsvc.entrypoints.cli.reading import read_questions
    from knowsvc.entrypoints.connecting import connect
    from knowsvc.evaluation.asking.asker import Asker
    from knowsvc.evaluation.questions import Question
    from knowsvc.evaluation.questions.plan import Plan
    from knowsvc.evaluation.suite import SIZE, Suite, SuiteAsker

    if not faithful and (belief_samples, agreement, agreement_model, agreement_url) != (8, "overlap", None, None):
        raise KnowsvcError("--belief-samples and the --agreement options only apply to --faithful")
    if not data:
        if compare is None:
            raise KnowsvcError("Give DATA to evaluate on, or --compare with two reports")
        reports.compare_runs(compare, [reports.read_run(Path(report)) for report in compare], out)
        return

    plan = Plan(max_tokens, temperature, instruction, language, samples, idk)
    if faithful:
        plan = replace(plan, belief_samples=belief_samples)
    folder = out or _default_folder(data)

    async def replay(data: list[str]) -> None:
        releases = [recordings.release_for(recorded, each, profile) for each in compare or [None]]
        runs = []
        async with open_grader(None, grader, judge_model, judge_url) as grading:
            for release, name in zip(releases, compare or [""], strict=True):
                rows, about = await recordings.replayed(recorded, release, grading, limit)
                runs.append(reports.report_rows(rows, about, data, folder / name))
        if compare:
            reports.compare_runs(compare, runs, folder)
        reports.check_finished(runs)

    if recorded := recordings.open_recordings(data, plan, record):
        asyncio.run(replay(data))
        return
    if record and compare:
        raise KnowsvcError("--record keeps one release's answers. Record without --compare, and compare on that")
    plan = replace(plan, states=bool(record), check=bool(record))
    judged = options.is_judged(grader, judge_model, judge_url)
    questions: list[Question] | Suite
    is_suite = reports.SUITE in data and not Path(reports.SUITE).is_file()
    if is_suite:
        if len(data) > 1:
            raise KnowsvcError("The suite chooses its questions as it goes, so give it as the only DATA")
        # `calibrate` asks with another seed.
        questions = Suite(limit or SIZE, seed=1)
        plan = replace(plan, no_thinking=True)
    else:
        questions = [
            replace(question, set=question.set or _name(source)) if len(data) > 1 else question
            for source in data
            for question in read_questions(source, plan, columns, limit, judged=judged)
        ]

    async def run(data: list[str]) -> None:
        async with (
            open_agreement(agreement, agreement_model, agreement_url) as agreeing,
            connect(url, model, profile) as client,
            open_grader(client, grader, judge_model, judge_url) as grading,
        ):
            kind = SuiteAsker if is_suite else Asker
            askers = [
                kind(client, replace(plan, release=each), grading, agreeing, record) for each in compare or [None]
            ]
            if compare is None:
                rows = await reports.report_run(askers[0], data, questions, folder, concurrency)
                reports.check_finished([rows])
                return
            for asker in askers:
                await asker.facts()  # A mistyped second release should not wait for the first one's run.
            runs = [
                await reports.report_run(asker, data, questions, folder / release, concurrency)
                for release, asker in zip(compare, askers, strict=True)
            ]
            reports.compare_runs(compare, runs, folder)
            reports.check_finished(runs)

    asyncio.run(run(data))


def _default_folder(data: list[str]) -> Path:
    others = f"-and-{len(data) - 1}-more" if len(data) > 1 else ""
    return Path(f"eval-{_name(data[0])}{others}")


def _name(source: str) -> str:
    return Path(source).stem.replace(":", "-")

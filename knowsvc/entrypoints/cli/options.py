"""The options that several commands share."""

import functools
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from knowsvc.protocol import Language

_WHERE = "Which model"
_HOW = "How to ask and grade"
_FILE = "How to read DATA"

Url = Annotated[str | None, typer.Option(help="Use the server at this address.", rich_help_panel=_WHERE)]
Model = Annotated[str | None, typer.Option(help="Load this model here: a name or a folder.", rich_help_panel=_WHERE)]
Profile = Annotated[
    str | None, typer.Option(metavar="NAME", help="The profile; by default the key's own.", rich_help_panel=_WHERE)
]

DATA_HELP = "A question file, `starter`, the name of a public set, or a recording."
Limit = Annotated[int | None, typer.Option(min=1, help="Use only the first N rows of each.", rich_help_panel=_FILE)]
Column = Annotated[str | None, typer.Option(metavar="NAME", help="Its name in the file.", rich_help_panel=_FILE)]
Sheet = Annotated[str | None, typer.Option(help="The sheet of an xlsx file.", rich_help_panel=_FILE)]
Encoding = Annotated[str | None, typer.Option(help="The text encoding, if it is guessed wrong.", rich_help_panel=_FILE)]

Record = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Keep all that the model shows, to use as DATA later.", rich_help_panel=_HOW),
]
MaxTokens = Annotated[int, typer.Option(min=1, help="The longest answer.", rich_help_panel=_HOW)]
TaskMaxTokens = Annotated[
    int | None, typer.Option(min=1, help="The longest answer; by default each task's own limit.", rich_help_panel=_HOW)
]
Temperature = Annotated[float, typer.Option(min=0, max=2, help="As your application sets it.", rich_help_panel=_HOW)]
Instruction = Annotated[str | None, typer.Option(help="Text to add after each question.", rich_help_panel=_HOW)]
MetaLanguage = Annotated[
    Language | None, typer.Option(help="Of the meta prompt; by default each row's own.", rich_help_panel=_HOW)
]
Samples = Annotated[int, typer.Option(help="Extra samples for the agreement signal: 0 or 4.", rich_help_panel=_HOW)]
Concurrency = Annotated[int, typer.Option(min=1, help="Requests in flight.", rich_help_panel=_HOW)]
GraderName = Annotated[
    Literal["auto", "alias", "exact", "judge"] | None,
    typer.Option(
        help="By default auto (by the gold answer's kind), or judge if one is named.",
        rich_help_panel=_HOW,
    ),
]
JudgeModel = Annotated[
    str | None, typer.Option(help="The judge: loaded here, or its name at --judge-url.", rich_help_panel=_HOW)
]
JudgeUrl = Annotated[
    str | None, typer.Option(help="Any OpenAI-compatible server. Sends KNOWSVC_JUDGE_API_KEY.", rich_help_panel=_HOW)
]

_BELIEF = "The model's own belief"
BeliefSamples = Annotated[
    int,
    typer.Option(min=2, max=128, help="Samples of each answer, to see how often they agree.", rich_help_panel=_BELIEF),
]
AgreementName = Annotated[
    Literal["overlap", "entailment", "judge"],
    typer.Option(help="When a sample agrees with a sentence. overlap is for short answers.", rich_help_panel=_BELIEF),
]
AgreementModel = Annotated[
    str | None, typer.Option(help="The entailment model, or the judge.", rich_help_panel=_BELIEF)
]
AgreementUrl = Annotated[
    str | None, typer.Option(help="The judge's server. Sends KNOWSVC_JUDGE_API_KEY.", rich_help_panel=_BELIEF)
]


_Command = Callable[..., None]


def with_columns(*names: str) -> Callable[[_Command], _Command]:
    """Give a command `--NAME-column` for each of these, `--sheet` and `--encoding`. It gets them as `columns`."""
    kinds = {f"{name}_column": Column for name in names} | {"sheet": Sheet, "encoding": Encoding}
    added = [Parameter(option, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for option, kind in kinds.items()]

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            from knowsvc.evaluation.questions import Columns

            chosen = {option.removesuffix("_column"): given.pop(option) for option in kinds}
            command(**given, columns=Columns(**chosen))

        own = [each for each in signature(command).parameters.values() if each.name != "columns"]
        run.__signature__ = Signature(own + added)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in own + added}
        return run

    return decorate


with_graded_columns = with_columns("question", "answer", "context", "set", "response", "correct")


def is_judged(grader: str | None, judge_model: str | None, judge_url: str | None) -> bool:
    return bool(grader == "judge" or judge_model or judge_url)

"""The options that several trainers share."""

from typing import Annotated

import typer

from trainer.esma.recipe import MethodName, ReplicaEngine, ScopeName
from trainer.esma.rewards import RewardName

_HOW = "How to train (the defaults depend on the scope)"

Scope = Annotated[
    ScopeName,
    typer.Option(
        help="meta: the meta pass alone. check: the reader, from graded replies, a folder of articles or `suite`. "
        "adapter: both passes, on the server's engine. full: every weight."
    ),
]
Minutes = Annotated[float | None, typer.Option(min=0.01, help="The longest that the run takes, gate included.")]
Promote = Annotated[bool, typer.Option("--promote", help="Make the release active, if it passes the gate.")]
Level = Annotated[float, typer.Option(min=0.005, max=0.5, help="The gate's chance of passing a useless candidate.")]

Method = Annotated[MethodName, typer.Option(help="gradient is the paper's baseline.", rich_help_panel=_HOW)]
Reward = Annotated[RewardName | None, typer.Option(help="joint is the paper's.", rich_help_panel=_HOW)]
Steps = Annotated[int | None, typer.Option(min=1, rich_help_panel=_HOW)]
Population = Annotated[int | None, typer.Option(min=2, help="Members a step: an even number.", rich_help_panel=_HOW)]
Batch = Annotated[int | None, typer.Option(min=1, help="Questions a step.", rich_help_panel=_HOW)]
Sigma = Annotated[float | None, typer.Option(help="The size of the noise.", rich_help_panel=_HOW)]
LearningRate = Annotated[float | None, typer.Option(rich_help_panel=_HOW)]
Seed = Annotated[int, typer.Option(rich_help_panel=_HOW)]

_WHERE = "Where --scope full scores its members"
Engine = Annotated[ReplicaEngine, typer.Option(help="auto is vLLM where it is installed.", rich_help_panel=_WHERE)]
Workers = Annotated[int, typer.Option(min=1, help="Copies of the model on Ray, a GPU each.", rich_help_panel=_WHERE)]
RayAddress = Annotated[str | None, typer.Option(help="A running cluster, or `auto`.", rich_help_panel=_WHERE)]

"""`knowsvc ask`."""

import asyncio
from typing import Annotated

import typer
from rich.text import Text

from knowsvc.entrypoints.cli import options
from knowsvc.entrypoints.cli.console import out
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Json, Knowledge

_BAR_WIDTH = 20
_BASES = {"shipped": "general calibration", "own": "own calibration", None: "not calibrated"}


def ask(
    question: str,
    url: options.Url = None,
    model: options.Model = None,
    profile: options.Profile = None,
    max_tokens: Annotated[int, typer.Option(min=1, help="The longest answer.")] = 64,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole reply as JSON.")] = False,
) -> None:
    """Ask one question, and see whether the model knows its answer."""
    from knowsvc.entrypoints.connecting import connect

    if not question.strip():
        raise KnowsvcError("The question is empty")

    async def call() -> Json:
        messages = [{"role": "user", "content": question}]
        async with connect(url, model, profile) as client:
            request = {"messages": messages, "max_tokens": max_tokens, "temperature": 0}
            return await client.complete({**request, "abstention": {"mode": "flag"}})

    reply = asyncio.run(call())
    if as_json:
        out.print_json(data=reply)
        return
    choice = reply["choices"][0]
    if "knowledge" not in choice:
        raise KnowsvcError("That server gave no verdict, so it is not knowsvc. For vLLM, set VLLM_PLUGINS=knowsvc")
    out.print((choice["message"]["content"] or "").strip() + ("…" if choice["finish_reason"] == "length" else ""))
    out.print(_verdict(Knowledge.model_validate(choice["knowledge"])))


def _verdict(knowledge: Knowledge) -> Text:
    if knowledge.action == "reused":
        return Text.assemble(("a person's answer", "bold green"), (f"  (reused from {knowledge.review_id})", "dim"))
    if knowledge.reason == "no_claim":
        return Text.assemble(("claims nothing", "bold"), ("  (chat)", "dim"))
    colour = "green" if knowledge.knows else "yellow"
    line = Text.assemble(("knows        " if knowledge.knows else "does not know", f"bold {colour}"), "  ")
    if knowledge.confidence is not None:
        filled = round(knowledge.confidence * _BAR_WIDTH)
        full, empty = "█░" if out.encoding.startswith("utf") else "#."
        line.append(full * filled, colour).append(empty * (_BAR_WIDTH - filled), "dim")
        line.append(f"  {knowledge.confidence:.0%}  ")
    basis = _BASES[knowledge.calibration]
    if knowledge.calibration and not knowledge.calibrated:
        basis += ", not fitted on such replies"
    why = knowledge.reason.replace("_", " ") if knowledge.reason else basis
    return line.append(f"({knowledge.task}, {why})" if knowledge.task else f"({why})", "dim")

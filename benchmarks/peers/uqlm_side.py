"""uqlm's scorers, on a knowsvc server with its verdicts off. Its defaults stand, unless a comment says why not."""

import argparse
import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_openai import ChatOpenAI
from uqlm import BlackBoxUQ, WhiteBoxUQ

from benchmarks.peers import stages
from benchmarks.peers.stages import Line, Scores, scorers_of


def build(arguments: argparse.Namespace, stage: str, max_tokens: int) -> Any:
    llm = ChatOpenAI(
        base_url=f"{arguments.url}/v1",
        model=arguments.model,
        api_key="unused",
        temperature=0,
        # P(True) reads only the first token, so more would cost uqlm time and change no score.
        max_tokens=1 if stage == "p_true" else max_tokens,
        extra_body={"abstention": {"mode": "off", "synthetic": True}},
    )
    if stage in ("answer", "p_true"):
        return WhiteBoxUQ(llm=llm, scorers=scorers_of(stage))
    # With use_best, uqlm may score one of the samples in place of the greedy answer.
    uq = BlackBoxUQ(llm=llm, scorers=scorers_of(stage), use_best=False, nli_model_name=arguments.nli_model)
    if stage == "nli":
        in_uqlms_order(uq.scorer_objects["consistency"].nli)
    return uq


def in_uqlms_order(nli: Any) -> None:
    """uqlm takes every model's labels to be in its default model's order."""
    places = {label.lower(): place for place, label in nli.model.config.id2label.items()}
    order, predict = [places[label] for label in nli.label_mapping], nli.predict_batch
    nli.predict_batch = lambda pairs: predict(pairs)[:, order]


async def score(stage: str, uq: Any, lines: list[Line]) -> Scores:
    # To a plain string uqlm adds a system prompt of its own, which would change the answer.
    prompts, answers = [convert_to_messages(line["messages"]) for line in lines], [line["answer"] for line in lines]
    if stage == "samples":
        for line, samples in zip(lines, await uq.generate_candidate_responses(prompts), strict=True):
            line["samples"] = samples
        return {}
    if stage == "answer":
        result = await uq.generate_and_score(prompts, show_progress_bars=False)
        for line, answer in zip(lines, result.data["responses"], strict=True):
            line["is_same"] = answer.strip() == line["answer"].strip()
    elif stage == "p_true":
        result = await uq.score([], [prompt[-1].content for prompt in prompts], answers, show_progress_bars=False)
    else:
        result = uq.score(answers, [line["samples"] for line in lines], show_progress_bars=False)
    return {scorer: result.data[scorer] for scorer in scorers_of(stage)}


if __name__ == "__main__":
    given = stages.parse_arguments()
    built = functools.cache(functools.partial(build, given))

    def prepare(stage: str, lines: list[Line]) -> Callable[[], Awaitable[Scores]]:
        return functools.partial(score, stage, built(stage, lines[0]["max_tokens"]), lines)

    asyncio.run(stages.run(given.replies, given.stages, prepare))

"""Answer questions and score the answers with uqlm, on a knowsvc server with its verdicts off.

    scripts/install_uqlm.sh
    .venv-uqlm/bin/python benchmarks/uqlm_side.py --url http://127.0.0.1:8000/v1 --model MODEL \\
        --questions FILE.jsonl --limit 600 --out OUT.jsonl [--families token p_true consistency nli]

OUT has one line a question: id, question, answer, samples, scores (null where uqlm gives none) and seconds, the wall
time of each stage per question of its chunk. Stages that a line already has are not run again, so a killed run resumes
and a later run can add families. uqlm's settings are its defaults, except where a comment says why not.
"""

import argparse
import asyncio
import functools
import json
import math
import os
import time
from pathlib import Path
from typing import Any

TOKEN_SCORERS = [
    "sequence_probability",
    "min_probability",
    "mean_token_negentropy",
    "min_token_negentropy",
    "probability_margin",
]
# A scorer's full cost is the sum of its stages.
STAGES: dict[str, list[str]] = {
    **{scorer: ["answer"] for scorer in TOKEN_SCORERS},
    "p_true": ["answer", "p_true"],
    "exact_match": ["answer", "samples", "match"],
    "cosine_sim": ["answer", "samples", "cosine"],
    "noncontradiction": ["answer", "samples", "nli"],
    "entailment": ["answer", "samples", "nli"],
}
FAMILIES = {
    "token": TOKEN_SCORERS,
    "p_true": ["p_true"],
    "consistency": ["exact_match", "cosine_sim"],
    "nli": ["noncontradiction", "entailment"],
}
CHUNK = 16
MAX_TOKENS = 32

Row = dict[str, Any]


def scorers_of(stage: str) -> list[str]:
    return [scorer for scorer, stages in STAGES.items() if stages[-1] == stage]


def build(stage: str, url: str, model: str, nli_model: str) -> Any:
    """The uqlm object that runs a stage."""
    from langchain_openai import ChatOpenAI
    from uqlm import BlackBoxUQ, WhiteBoxUQ

    llm = ChatOpenAI(
        base_url=url,
        model=model,
        api_key="unused",
        temperature=0,
        # P(True) reads only the first token, so more would cost uqlm time and change no score.
        max_tokens=1 if stage == "p_true" else MAX_TOKENS,
        extra_body={"abstention": {"mode": "off", "synthetic": True}},
    )
    if stage in ("answer", "p_true"):
        return WhiteBoxUQ(llm=llm, scorers=scorers_of(stage))
    # With use_best, uqlm may score one of the samples in place of the greedy answer.
    uq = BlackBoxUQ(llm=llm, scorers=scorers_of(stage), use_best=False, nli_model_name=nli_model)
    if stage == "nli":
        in_uqlms_order(uq.scorer_objects["consistency"].nli)
    return uq


def in_uqlms_order(nli: Any) -> None:
    """uqlm takes every model's labels to be in its default model's order."""
    places = {label.lower(): place for place, label in nli.model.config.id2label.items()}
    order, predict = [places[label] for label in nli.label_mapping], nli.predict_batch
    nli.predict_batch = lambda pairs: predict(pairs)[:, order]


async def run_stage(stage: str, uq: Any, rows: list[Row]) -> None:
    from langchain_core.messages import HumanMessage

    def column(name: str) -> list[Any]:
        return [row[name] for row in rows]

    # To a plain string uqlm adds a system prompt of its own, which would change the answer.
    prompts = [[HumanMessage(question)] for question in column("question")]
    start = time.perf_counter()
    if stage == "answer":
        data = (await uq.generate_and_score(prompts, show_progress_bars=False)).data
        for row, answer in zip(rows, data["responses"], strict=True):
            row["answer"] = answer
    elif stage == "p_true":
        data = (await uq.score([], column("question"), column("answer"), show_progress_bars=False)).data
    elif stage == "samples":
        data = {}
        for row, samples in zip(rows, await uq.generate_candidate_responses(prompts), strict=True):
            row["samples"] = samples
    else:
        data = uq.score(column("answer"), column("samples"), show_progress_bars=False).data
    seconds = (time.perf_counter() - start) / len(rows)

    for index, row in enumerate(rows):
        row["seconds"][stage] = round(seconds, 4)
        for scorer in scorers_of(stage):
            score = float(data[scorer][index])
            row["scores"][scorer] = score if math.isfinite(score) else None


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def save(path: Path, rows: list[Row]) -> None:
    """Replace the file in one step, so that neither a reader nor a kill meets half a line."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    partial.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    partial.replace(path)


async def run(args: argparse.Namespace) -> None:
    wanted = [scorer for family in args.families for scorer in FAMILIES[family]]
    stages = list(dict.fromkeys(stage for scorer in wanted for stage in STAGES[scorer]))
    uq_for = functools.cache(lambda stage: build(stage, args.url, args.model, args.nli_model))
    questions = read(args.questions)[: args.limit]
    rows = {row["id"]: row for row in read(args.out)} if args.out.exists() else {}

    for start in range(0, len(questions), CHUNK):
        chunk = [
            rows.setdefault(q["id"], {"id": q["id"], "question": q["question"], "scores": {}, "seconds": {}})
            for q in questions[start : start + CHUNK]
        ]
        for stage in stages:
            if todo := [row for row in chunk if stage not in row["seconds"]]:
                await run_stage(stage, uq_for(stage), todo)
                save(args.out, list(rows.values()))
        print(f"{start + len(chunk)}/{len(questions)}", chunk[-1]["seconds"], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url", required=True, help="the server's base URL, ending in /v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--questions", type=Path, required=True, help="JSON lines, each with an id and a question")
    parser.add_argument("--limit", type=int, help="only the first N questions")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--nli-model", default="microsoft/deberta-large-mnli", help="default: %(default)s, as in uqlm")
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
    asyncio.run(run(parser.parse_args()))


if __name__ == "__main__":
    main()

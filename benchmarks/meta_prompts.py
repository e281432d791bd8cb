"""What a shorter meta prompt would save, and how it would rank the same answers.

    python -m benchmarks.meta_prompts FIT.jsonl [--model MODEL] [--limit 1200]

It is for choosing, so give it no test questions. The final AUROC is cross-validated, with all the other signals.
"""

import argparse
import asyncio
from contextlib import closing

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from benchmarks.quality import PLAN, RUNS
from knowsvc.chat.prompts import FORMAT_1_META_PROMPTS, META_PROMPTS, with_suffix
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.entrypoints.connecting import in_process
from knowsvc.evaluation.asking import Asker
from knowsvc.evaluation.fitting import is_scored
from knowsvc.evaluation.graders import BY_ALIAS
from knowsvc.evaluation.questions import load_questions
from knowsvc.evaluation.runner import ask_all
from knowsvc.settings import Settings
from knowsvc.stats.metrics import auroc
from knowsvc.training.model import BatchPasses
from tests.support.chat import user
from tests.support.servers import SMALL_MODEL

PROMPTS = [FORMAT_1_META_PROMPTS["en"], META_PROMPTS["en"], "Do you know the answer?", "Know it? Yes/No", "Sure?"]
BATCH = 16


async def main(arguments: argparse.Namespace) -> None:
    settings = Settings(model=arguments.model)
    with closing(LocalEngine(settings)) as engine:
        async with in_process(engine, settings) as (client, _):
            questions = load_questions(arguments.data)[: arguments.limit]
            rows = list(filter(is_scored, (await ask_all(Asker(client, PLAN, BY_ALIAS), questions, RUNS))[0]))
        passes, signals = BatchPasses(engine, PLAN), []
        for start in range(0, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            asked = [with_suffix(*user(row.question), prompt) for row in batch for prompt in PROMPTS]
            signals += (await passes.both([], [passes.encode({"messages": [message]}) for message in asked]))[1]

    correct = [row.correct for row in rows]
    others = [
        [value for name, value in row.signals.items() if not name.startswith(("meta", "state", "support"))]
        for row in rows
    ]
    for number, prompt in enumerate(PROMPTS):
        meta = np.array([(each["meta_log_odds"], each["meta_mass"]) for each in signals[number :: len(PROMPTS)]])
        early, final = (
            auroc(
                correct, cross_val_predict(LogisticRegression(C=0.1), scale(x), correct, method="predict_proba")[:, 1]
            )
            for x in (meta, np.hstack([meta, others]))
        )
        tokens = len(engine.tokenizer.encode(prompt))
        print(
            f"{prompt!r:45} {tokens:2} tokens, {np.median(meta[:, 1]):.3f} on Yes and No; "
            f"AUROC: meta {auroc(correct, meta[:, 0]):.3f}, early {early:.3f}, final {final:.3f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--limit", type=int, default=1200)
    asyncio.run(main(parser.parse_args()))

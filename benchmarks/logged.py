"""Other models' replies to passages, scored by knowsvc and by a small NLI model: the AUROC and the time of each.

    knowsvc eval REPLIES.jsonl --record runs/replies
    python -m benchmarks.logged runs/replies [--timed 10]

The NLI model scores a reply by its least entailed sentence, each against the paragraph that shares most of its words.
"""

import argparse
import asyncio
import time
from collections import defaultdict
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.machine import hardware
from knowsvc.calibration.store import shipped_calibration
from knowsvc.engines.local.loading import placed
from knowsvc.entrypoints.connecting import connect
from knowsvc.evaluation.graders import BY_KIND
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.recording import Recording
from knowsvc.evaluation.replay import Replay
from knowsvc.stats.metrics import auroc
from knowsvc.text.sentences import split
from knowsvc.text.words import words


class Entailment:
    def __init__(self, name: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._network = placed(AutoModelForSequenceClassification.from_pretrained(name, dtype="float32"), "cpu")
        self._label = self._network.config.label2id["entailment"]

    @torch.inference_mode()
    def __call__(self, question: Question) -> float:
        paragraphs, reply = [each for each in question.context.split("\n\n") if each.strip()], question.response
        pairs = (
            (max(paragraphs, key=lambda each: len({*words(each)} & {*words(reply[start:end])})), reply[start:end])
            for start, end, *_ in split(reply)
        )
        encoded = (self._tokenizer(*pair, truncation=True, max_length=512, return_tensors="pt") for pair in pairs)
        return min(self._network(**each).logits.softmax(-1)[0, self._label].item() for each in encoded)


async def main(arguments: argparse.Namespace) -> None:
    nli = Entailment(arguments.nli_model)
    print(hardware())
    for recording in map(Recording, arguments.recordings):
        model, questions = recording.origin.model, list(recording.questions.values())
        rows = await Replay("base", shipped_calibration(model)).rows(recording, BY_KIND)
        scores = {
            "knowsvc": [row.confidence or 0 for row in rows],
            "mean logprob": [row.signals.get("mean_logprob", -99) for row in rows],
            "shortness": [-len(row.answer) for row in rows],
            "NLI": list(map(nli, questions)),
        }
        groups = defaultdict(list, all=list(range(len(rows))))
        for at, row in enumerate(rows):
            groups[row.set].append(at)
        for name, group in groups.items():
            correct = [rows[at].correct for at in group]
            found = (f"{scorer} {auroc(correct, [own[at] for at in group]):.3f}" for scorer, own in scores.items())
            if len(set(correct)) > 1:
                print(f"{recording.folder.name}, {name} ({len(group)} rows, {sum(correct)} right):", ", ".join(found))
        ours = theirs = 0.0
        async with connect(None, model.name) as client:
            for question in questions[:: len(questions) // arguments.timed][: arguments.timed]:
                began = time.process_time()
                await client.score({"messages": Plan().messages(question)}, question.response)
                ours += (between := time.process_time()) - began
                nli(question)
                theirs += time.process_time() - between
        print(
            f"CPU seconds a reply: knowsvc {ours / arguments.timed:.2f}, NLI {theirs / arguments.timed:.2f}", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--nli-model", default="cross-encoder/nli-deberta-v3-small")
    parser.add_argument("--timed", type=int, default=10, help="replies to score again, one at a time, for the time")
    asyncio.run(main(parser.parse_args()))

"""The reader alone, on graded replies from sources: its AUROC for claims and for replies, and its time for a claim.

    python -m benchmarks.reader REPLIES.jsonl... [--limit 50] [--dtype float32] [--int8 most] [--onnx]

A reply's score is that of its weakest claim. No served model takes part. `--onnx` needs `pip install onnx onnxruntime`.
"""

import argparse
import asyncio
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from scipy.special import logsumexp

from knowsvc.core.prepared import encoders_for
from knowsvc.engines.encoders import DEFAULT_READER
from knowsvc.engines.entailment import EntailmentModel
from knowsvc.evaluation.asking.runner import together
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.settings import Settings
from knowsvc.stats.metrics import auroc
from knowsvc.tasks import FIELDS, GROUNDED
from knowsvc.training.service.claims import GradedPair, graded_pairs

_AT_ONCE = 24
_FEWEST_OF_A_SET = 20


async def pairs_of(replies: Sequence[Question]) -> list[list[GradedPair]]:
    """What the reader is given for each claim of each reply. One that names no task is held against its sources."""
    encoders, found = encoders_for(Settings.load(), None), []
    named = [replace(each, task=each.task or (FIELDS if each.response_format else GROUNDED).name) for each in replies]
    for start in range(0, len(named), _AT_ONCE):
        found += await together(graded_pairs(each, Plan(), encoders) for each in named[start : start + _AT_ONCE])
    return found


def is_feed_forward_output(name: str) -> bool:
    """What enters such a layer has outliers that int8 cannot hold."""
    return "attention" not in name and "output" in name


def quantise(model: EntailmentModel, *, spares_outputs: bool) -> None:
    names = {}
    for name, layer in model.network.named_modules():
        is_spared = spares_outputs and is_feed_forward_output(name)
        if isinstance(layer, torch.nn.Linear) and "encoder" in name and not is_spared:
            layer.__class__ = torch.nn.Linear
            names[name] = torch.ao.quantization.per_channel_dynamic_qconfig
    torch.ao.quantization.quantize_dynamic(model.network, names, inplace=True)


class OnOnnx(torch.nn.Module):
    """A network, as ONNX Runtime runs it on as many threads as torch has."""

    device = torch.device("cpu")

    def __init__(self, network: torch.nn.Module, int8: str | None) -> None:
        import onnxruntime

        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "reader.onnx")
            example = (torch.ones(1, 16, dtype=torch.long),)
            lengths = {"input_ids": {1: "tokens"}}
            torch.onnx.export(network, example, path, input_names=list(lengths), dynamic_axes=lengths, dynamo=False)
            if int8:
                quantise_onnx(path, spares_outputs=int8 == "most")
            self._session = onnxruntime.InferenceSession(path, options)

    def forward(self, input_ids: torch.Tensor, **_: torch.Tensor) -> SimpleNamespace:
        """On a CPU a batch is one claim, so there is no padding to mask."""
        (logits,) = self._session.run(None, {"input_ids": input_ids.numpy()})
        return SimpleNamespace(logits=torch.from_numpy(logits))


def quantise_onnx(path: Path, *, spares_outputs: bool) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(path)
    spared = [node.name for node in model.graph.node if spares_outputs and is_feed_forward_output(node.name)]
    quantize_dynamic(model, path, op_types_to_quantize=["MatMul"], per_channel=True, nodes_to_exclude=spared)


def measure(source: str, model: EntailmentModel, limit: int | None) -> None:
    replies = [each for each in load_questions(source, judged=True) if each.correct is not None]
    replies = replies[:: max(1, len(replies) // limit)][:limit] if limit else replies
    by_reply = asyncio.run(pairs_of(replies))
    pairs = list(dict.fromkeys(claim.pair for claims in by_reply for claim in claims))
    began = time.process_time()
    logits = model.logits(pairs)
    seconds = (time.process_time() - began) / len(pairs)
    scores = dict(zip(pairs, logits[:, 0] - logsumexp(logits[:, 1:], axis=1), strict=True))

    graded = [claim for claims in by_reply for claim in claims if claim.correct is not None]
    of_claims = auroc([claim.correct for claim in graded], [scores[claim.pair] for claim in graded])
    print(f"{source}: {seconds:.2f} s of CPU for a claim")
    print(f"  {len(graded)} claims: AUROC {of_claims:.3f}")
    weakest = defaultdict(list)
    for reply, claims in zip(replies, by_reply, strict=True):
        score = min((scores[claim.pair] for claim in claims), default=np.max(logits))
        for name in {"all", reply.set or "all"}:
            weakest[name].append((reply.correct, score))
    for name, own in sorted(weakest.items()):
        if len(own) >= _FEWEST_OF_A_SET:
            print(f"  {len(own)} replies of {name}: AUROC {auroc(*zip(*own, strict=True)):.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--limit", type=int, help="the most replies of each file")
    parser.add_argument("--dtype", choices=("float32", "bfloat16", "float16"), help="by default, the one that serves")
    parser.add_argument("--int8", choices=("most", "all"), help="quantise these linear layers, on a CPU")
    parser.add_argument("--onnx", action="store_true", help="run it in ONNX Runtime, on a CPU")
    arguments = parser.parse_args()
    dtype = "float32" if arguments.int8 or arguments.onnx else arguments.dtype
    loaded = EntailmentModel(DEFAULT_READER, Settings.load().device, dtype)
    if arguments.onnx:
        loaded.network = OnOnnx(loaded.network, arguments.int8)
    elif arguments.int8:
        quantise(loaded, spares_outputs=arguments.int8 == "most")
    for each in arguments.data:
        measure(each, loaded, arguments.limit)

"""Swap a real model's releases into each engine, and compare its logprobs with a cold start's.

    python -m benchmarks.real_swaps MODEL RELEASE...

The releases are in KNOWSVC_HOME. The cold start is stock transformers and PEFT, on each release's export.
"""

import argparse
import tempfile
from pathlib import Path

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.modeling_outputs import CausalLMOutputWithPast

from knowsvc.chat.prompts import META_PROMPTS, NO_WORDS, YES_WORDS
from knowsvc.engines.base import group_logprob
from knowsvc.releases.format import META_ADAPTER
from knowsvc.releases.readouts import read_readout
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from knowsvc.signals.readout import POOL
from knowsvc.signals.yes_or_no import token_ids
from tests.support.chat import KNOWN, request, user
from tests.support.servers import serving


@torch.no_grad()
def cold_start(model: str, export: Path) -> list[float]:
    """The first token's five best logprobs, and the meta pass's log-odds."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForCausalLM.from_pretrained(
        export if (export / "config.json").exists() else model, dtype="float32"
    )

    def forward(text: str) -> CausalLMOutputWithPast:
        inputs = tokenizer.apply_chat_template(user(text), add_generation_prompt=True, return_tensors="pt")
        return network(**inputs, output_hidden_states=True)

    direct = forward(KNOWN).logits[0, -1].log_softmax(-1).topk(5).values.tolist()
    if (export / META_ADAPTER).exists():
        network = PeftModel.from_pretrained(network, export / META_ADAPTER)
    output = forward(f"{KNOWN}\n\n{META_PROMPTS['en']}")
    if readout := read_readout(export):
        probe = readout.tasks["recall"]
        pool = probe.pools[POOL]
        return [*direct, probe.bias + float(output.hidden_states[pool.depth][0, -1] @ torch.tensor(pool.weights))]
    meta = dict(enumerate(output.logits[0, -1].log_softmax(-1).tolist()))
    yes, no = (group_logprob(meta, token_ids(tokenizer, words)) for words in (YES_WORDS, NO_WORDS))
    return [*direct, yes - no]


def gap(ours: list[float], theirs: list[float]) -> float:
    return max(abs(a - b) for a, b in zip(ours, theirs, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("releases", nargs="+")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home, cold = Path(scratch, "home"), {"base": cold_start(arguments.model, Path(scratch, "none"))}
        for release in arguments.releases:
            Registry(Settings.load().home).export(release, Path(scratch, release))
            Registry(home).add(Path(scratch, release))
            cold[release] = cold_start(arguments.model, Path(scratch, release))
        for engine in ("local", "vllm"):
            with serving(engine, arguments.model, home) as server:
                for release in (*arguments.releases, "base"):
                    swap = server.http("POST", f"/v1/releases/{release}/promote").raise_for_status()
                    body = request(logprobs=True, top_logprobs=5, max_tokens=1)
                    choice = server.http("POST", "/v1/chat/completions", json=body).json()["choices"][0]
                    found = [top["logprob"] for top in choice["logprobs"]["content"][0]["top_logprobs"]]
                    found.append(choice["knowledge"]["signals"]["meta_log_odds"])
                    gaps = (
                        f"{gap(found, cold[release]):.1e} from its cold start, {gap(found, cold['base']):.1e} from base"
                    )
                    print(f"{engine}, {release}: swapped in {swap.elapsed.total_seconds():.1f} s; {gaps}", flush=True)


if __name__ == "__main__":
    main()

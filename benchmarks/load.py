"""What verdicts cost under load, by vLLM's own load generator. It needs no data, and is meant for a GPU.

    python -m benchmarks.load [--model MODEL] [--in-flight 1 16 64] [-- VLLM_ARGUMENTS]

It runs stock `vllm serve` and then knowsvc, one after the other, on the same random prompts and from an empty prefix
cache. With official vLLM installed beside knowsvc, and a GPU, that is what runs. Otherwise it is the CPU build.
"""

import argparse
import json
import secrets
import subprocess
import tempfile
from pathlib import Path

from benchmarks.machine import hardware
from knowsvc.protocol import Json
from tests.support.chat import request
from tests.support.servers import ON_GPU, SMALL_MODEL, VLLM_BIN, Server, environment, serving

# For each server, its sides with their `abstention`.
SIDES = {
    "stock": {"stock vLLM": None},
    "vllm": {"off": {"mode": "off"}, "flag": {"mode": "flag"}, "meta: false": {"mode": "flag", "meta": False}},
}
FIGURES = {"output_throughput": "tokens/s", "median_ttft_ms": "first token, ms", "p95_e2el_ms": "p95 latency, ms"}


def measure(server: Server, abstention: Json | None, in_flight: int, arguments: argparse.Namespace) -> Json:
    extra = {"abstention": abstention} if abstention else {}
    server.http("POST", "/v1/chat/completions", json=request(max_tokens=4, **extra)).raise_for_status()
    options = {
        "backend": "openai-chat",
        "base-url": server.url,
        "endpoint": "/v1/chat/completions",
        "model": server.model,
        "dataset-name": "random",
        "random-input-len": arguments.prompt_tokens,
        "random-output-len": arguments.answer_tokens,
        "num-prompts": (count := arguments.waves * in_flight),
        "max-concurrency": in_flight,
        "temperature": 0,
        "extra-body": json.dumps(extra | {"cache_salt": secrets.token_hex(8)}),
        "percentile-metrics": "ttft,e2el",
        "metric-percentiles": 95,
        "result-filename": (result := server.home / "result.json"),
    }
    command = [VLLM_BIN / "vllm", "bench", "serve", "--ignore-eos", "--save-result", "--disable-tqdm"]
    command += [f"--{name}={value}" for name, value in options.items()]
    ended = subprocess.run(command, env=environment(server.home), capture_output=True, text=True)
    if ended.returncode or (figures := json.loads(result.read_bytes()))["completed"] != count:
        raise SystemExit(f"vLLM's load generator failed:\n{ended.stdout[-2000:]}{ended.stderr[-2000:]}")
    return figures


def main(arguments: argparse.Namespace) -> None:
    print(f"{arguments.model}: {arguments.prompt_tokens} tokens in and {arguments.answer_tokens} out, on {hardware()}")
    # Only one server runs at a time, so it may have the whole card.
    given = [*(["--gpu-memory-utilization", "0.9"] if ON_GPU else []), *arguments.vllm_arguments]
    context, stock = arguments.prompt_tokens + arguments.answer_tokens + 512, {}
    print(f"{'In flight':10}{'':12}" + "".join(f"{title:>22}" for title in FIGURES.values()))
    for engine, sides in SIDES.items():
        with (
            tempfile.TemporaryDirectory() as home,
            serving(engine, arguments.model, Path(home), context=context, env={}, vllm_arguments=given) as server,
        ):
            for in_flight in arguments.in_flight:
                for side, abstention in sides.items():
                    own = measure(server, abstention, in_flight, arguments)
                    rival = stock.setdefault(in_flight, own)
                    cells = (f"{own[name]:,.1f} ({own[name] / rival[name]:.2f}x)" for name in FIGURES)
                    print(f"{in_flight:<10}{side:12}" + "".join(f"{cell:>22}" for cell in cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--in-flight", nargs="+", type=int, default=[1, 16, 64] if ON_GPU else [1, 8])
    parser.add_argument("--waves", type=int, default=10 if ON_GPU else 3, help="requests, for each one in flight")
    parser.add_argument("--prompt-tokens", type=int, default=512 if ON_GPU else 64)
    parser.add_argument("--answer-tokens", type=int, default=128 if ON_GPU else 64)
    parser.add_argument("vllm_arguments", nargs="*")
    main(parser.parse_args())

"""A real reasoning model with its thinking on and off, on a running server that has no keys.

    python -m benchmarks.reasoning http://127.0.0.1:8000

It fails unless the verdict reads only the answer, the meta pass says Yes or No, and a withheld reply shows no thought.
"""

import argparse
import asyncio
import secrets
import statistics
from itertools import product

import httpx

from knowsvc.chat.draft import END_THINK, answer_of
from knowsvc.protocol import Json
from tests.support.chat import KNOWN, request, user
from tests.support.formats import CHAT

MESSAGES = [{"role": "system", "content": "Think in one short sentence, and answer in one."}, *user(KNOWN)]
NEVER = {"mode": "abstain", "min_confidence": 1}


def asked(thinks: bool, **fields: object) -> Json:
    body: Json = request(MESSAGES, max_tokens=200, logprobs=True, chat_template_kwargs={"enable_thinking": thinks})
    return body | fields


async def verdict(http: httpx.AsyncClient, thinks: bool) -> None:
    choice = (await http.post(CHAT, json=asked(thinks))).raise_for_status().json()["choices"][0]
    entries, knowledge = choice["logprobs"]["content"], choice["knowledge"]
    thought = max((at + 1 for at, each in enumerate(entries) if END_THINK in each["token"]), default=0)
    answer, signals = answer_of(choice["message"]["content"]), knowledge["signals"]
    own = [each["logprob"] for each in entries[thought:] if each["token"].strip() and each["token"].strip() in answer]
    print(f"Thinking {thinks}: {thought} tokens of thought, then {answer!r} at {knowledge['confidence']:.2f}")
    print(f"  Yes and No have {signals['meta_mass']:.2f}; the verdict's mean logprob is {signals['mean_logprob']:.3f}")
    assert bool(thought) == thinks and "Paris" in answer and signals["meta_mass"] > 0.1
    assert abs(signals["mean_logprob"] - statistics.mean(own)) < 1e-3


async def withheld(http: httpx.AsyncClient, thinks: bool, stream: bool) -> None:
    text = (await http.post(CHAT, json=asked(thinks, abstention=NEVER, stream=stream))).raise_for_status().text
    assert '"abstained"' in text and not any(word in text for word in ("Paris", "France", "think>")), text


async def cached_tokens(http: httpx.AsyncClient) -> float:
    lines = (await http.get("/metrics")).text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith("vllm:prefix_cache_hits_total"))


async def main(url: str) -> None:
    async with httpx.AsyncClient(base_url=url, timeout=1800) as http:
        await asyncio.gather(
            *(verdict(http, thinks) for thinks in (True, False)),
            *(withheld(http, thinks, stream) for thinks, stream in product((True, False), repeat=2)),
        )
        # Only vLLM counts them. A new salt leaves the two passes nothing cached but each other's prompt.
        for thinks in (True, False) if await cached_tokens(http) else ():
            before, body = await cached_tokens(http), asked(thinks, max_tokens=1, cache_salt=secrets.token_hex(8))
            length = (await http.post(CHAT, json=body)).json()["usage"]["prompt_tokens"]
            print(f"Thinking {thinks}: the passes share {await cached_tokens(http) - before:.0f} of {length} tokens")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    asyncio.run(main(parser.parse_args().url))

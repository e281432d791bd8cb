"""Engines load weights and adapters wrongly without a word, so each load is checked against known logprobs."""

from knowsvc.engines.base import Adapter, Engine
from knowsvc.errors import ReleaseError
from knowsvc.releases.format import Probe


async def record(engine: Engine, tokens: list[int], adapter: Adapter = None) -> Probe:
    logprobs = await engine.score_tokens(tokens)
    if adapter:
        logprobs += (await engine.score_tokens(tokens, adapter))[-1:]
    return Probe(tokens=tokens, dtype=engine.model.dtype, logprobs=logprobs)


async def verify(engine: Engine, expected: Probe, adapter: Adapter = None) -> None:
    found = await record(engine, expected.tokens, adapter)
    # Half precision leaves room only to catch a broken load, and not a small change that went missing.
    least, share = (0.02, 0.002) if found.dtype == expected.dtype == "float32" else (1.0, 0.15)
    for ours, theirs in zip(found.logprobs, expected.logprobs, strict=True):
        if not abs(ours - theirs) <= least + share * abs(theirs):
            raise ReleaseError(f"once loaded, it gives a logprob of {ours:.3f} where it gave {theirs:.3f} when made")

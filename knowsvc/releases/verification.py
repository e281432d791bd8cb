"""Engines load weights and adapters wrongly without a word, so each load is checked against known logprobs."""

from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.engines.base import Engine
from knowsvc.errors import ReleaseError
from knowsvc.releases.format import ReferenceLogprobs
from knowsvc.releases.loaded import LoadedRelease

# It ends as a meta pass does, where a meta adapter has its effect.
_TEXT = f"The capital of France is Paris. {META_PROMPTS['en']} Yes"


async def record(engine: Engine, loaded: LoadedRelease, tokens: list[int] | None = None) -> ReferenceLogprobs:
    tokens = tokens or engine.model.tokenizer.encode(_TEXT, add_special_tokens=False)
    logprobs = await loaded.direct_engine(engine).score_tokens(tokens)
    if loaded.adapters.meta:
        logprobs += (await loaded.meta_engine(engine).score_tokens(tokens))[-1:]
    return ReferenceLogprobs(tokens=tokens, dtype=engine.model.dtype, logprobs=logprobs)


async def verify(engine: Engine, expected: ReferenceLogprobs, loaded: LoadedRelease) -> None:
    found = await record(engine, loaded, expected.tokens)
    # Half precision leaves room only to catch a broken load, and not a small change that went missing.
    least, share = (0.02, 0.002) if found.dtype == expected.dtype == "float32" else (1.0, 0.15)
    for ours, theirs in zip(found.logprobs, expected.logprobs, strict=True):
        if not abs(ours - theirs) <= least + share * abs(theirs):
            raise ReleaseError(f"once loaded, it gives a logprob of {ours:.3f} where it gave {theirs:.3f} when made")

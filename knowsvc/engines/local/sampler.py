"""From one step's logits to each job's next token. Only a grammar bends the logprobs that are reported."""

import math
from collections.abc import Collection

import torch

from knowsvc.engines.local.job import Job, JobSlice, SampledToken, Sampling
from knowsvc.errors import EngineError

_COLDEST = 1e-5
_NOT_FINITE = "The model's logits are not finite; if it runs in float16, try bfloat16"


def advance(spans: list[JobSlice], logits: torch.Tensor, end_tokens: Collection[int]) -> None:
    """Give each job its tokens of this step, and end the jobs that are complete."""
    wanted = [(span.job, position, nth) for span in spans for nth, position in enumerate(span.predicting)]
    if not wanted:
        return
    logprobs = logits.float().log_softmax(-1).cpu()
    for at, (job, _, _) in enumerate(wanted):
        if job.grammar:
            logprobs[at] = job.grammar.masked(logprobs[at])
    top = logprobs.topk(max(1, *(job.top_logprobs for job, _, _ in wanted)))
    rows = zip(wanted, logprobs, top.indices.tolist(), top.values.tolist(), strict=True)
    for (job, position, nth), row, top_ids, top_values in rows:
        if job.ended:
            continue
        if error := (job.grammar and job.grammar.error) or (None if top_values[0] <= 0 else EngineError(_NOT_FINITE)):
            job.ended = True
            job.report(error)
            continue
        if job.score_from is None:
            job.tokens.append(top_ids[0] if job.sampling.temperature < _COLDEST else _sample(row, job.sampling))
        token = job.tokens[position + 1]
        job.reported += 1
        if job.grammar:
            job.grammar.advance(token)
        ranked = zip(top_ids[: job.top_logprobs], top_values, strict=False)
        alternatives = {other: logprob for other, logprob in ranked if logprob > -math.inf}
        for group in job.groups:
            best = max(group, key=lambda member: float(row[member]))
            alternatives[best] = float(row[best])
        finish_reason = _finish_reason(job, position, end_tokens)
        if finish_reason:
            job.ended = True
        state = None if job.states is None else job.states[nth]
        job.report(SampledToken(token, float(row[token]), alternatives, finish_reason, state))


def _finish_reason(job: Job, position: int, end_tokens: Collection[int]) -> str | None:
    if job.score_from is not None:
        return "stop" if position + 1 == job.end else None
    if job.tokens[-1] in end_tokens:
        return "stop"
    return "length" if job.reported == job.max_tokens else None


def _sample(logprobs: torch.Tensor, sampling: Sampling) -> int:
    probabilities = (logprobs / sampling.temperature).softmax(-1)
    if sampling.top_p == 1 and sampling.top_k <= 0:
        return _draw(probabilities, sampling.generator)
    kept = min(sampling.top_k, len(logprobs)) if sampling.top_k > 0 else len(logprobs)
    probabilities, ids = probabilities.topk(kept)
    total = probabilities.cumsum(0)
    nucleus = int(torch.searchsorted(total, sampling.top_p * total[-1])) + 1
    return int(ids[_draw(probabilities[:nucleus], sampling.generator)])


def _draw(weights: torch.Tensor, generator: torch.Generator | None) -> int:
    """One uniform number against the running sum: `torch.multinomial` draws one for every token."""
    total = weights.cumsum(0, dtype=torch.float64)
    point = torch.rand((), generator=generator, dtype=torch.float64) * total[-1]
    return int(torch.searchsorted(total, point, right=True))

"""The direct and the meta pass for a whole batch, on the prompts that the server builds.

A batch joins the idle engine at once, so its steps, and with them its rounding, are the same every time.
"""

import asyncio
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from knowsvc.engines.base import VISIBLE_TOKENS, group_logprob
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.engines.local.job import Job, Token
from knowsvc.engines.local.options import Options
from knowsvc.engines.local.text import encode_chat
from knowsvc.evaluation.asking import Plan
from knowsvc.evaluation.questions import Question
from knowsvc.verdict.draft import answer_of
from knowsvc.verdict.meta import MetaPass
from knowsvc.verdict.prompts import Defuser, meta_requests
from knowsvc.verdict.signals import Signals, meta_signals


class Prompts(NamedTuple):
    direct: list[int]
    meta: list[int]


class Passes:
    def __init__(self, engine: LocalEngine, plan: Plan) -> None:
        self.engine = engine
        meta_pass = MetaPass(engine)
        self.yes, self.no = sorted(meta_pass.yes), sorted(meta_pass.no)
        self._plan = plan
        self._defuser = Defuser(engine.model.special_tokens)
        self._direct = {"max_tokens": plan.max_tokens}
        self._meta = {"top_logprobs": VISIBLE_TOKENS, "groups": (self.yes, self.no)}

    def prompts(self, question: Question) -> Prompts:
        request = self._defuser.request({"messages": self._plan.messages(question)})
        meta = meta_requests(request, self._plan.language_for(question))[0]
        return Prompts(*(encode_chat(self.engine.tokenizer, Options.parse(form)) for form in (request, meta)))

    def fit(self, prompts: Prompts) -> bool:
        return max(len(prompts.direct) + self._plan.max_tokens, len(prompts.meta) + 1) <= self.engine.context_length

    async def both(self, batch: Sequence[Prompts]) -> tuple[list[str], list[Signals]]:
        """Each greedy answer, and each meta pass's signals."""
        tokens = await self._run([job for p in batch for job in ((p.direct, self._direct), (p.meta, self._meta))])
        ids = [[token.id for token in answer] for answer in tokens[::2]]
        texts = self.engine.tokenizer.batch_decode(ids, skip_special_tokens=True)
        return [answer_of(text) for text in texts], [self._signals(token) for (token,) in tokens[1::2]]

    async def meta(self, batch: Sequence[Prompts]) -> list[Signals]:
        """The passes end in the batch's order."""
        return [self._signals(token) for (token,) in await self._run([(prompts.meta, self._meta) for prompts in batch])]

    def _signals(self, token: Token) -> Signals:
        return meta_signals(group_logprob(token.alternatives, self.yes), group_logprob(token.alternatives, self.no))

    async def _run(self, work: Sequence[tuple[list[int], dict[str, Any]]]) -> list[list[Token]]:
        loop, running = asyncio.get_running_loop(), len(work)
        tokens: list[list[Token]] = [[] for _ in work]
        ended: asyncio.Queue[Exception | None] = asyncio.Queue()

        def report(own: list[Token], result: Token | Exception) -> None:
            nonlocal running
            if isinstance(result, Exception):
                loop.call_soon_threadsafe(ended.put_nowait, result)
                return
            own.append(result)
            running -= result.finish_reason is not None
            if not running:
                loop.call_soon_threadsafe(ended.put_nowait, None)

        reports = (functools.partial(report, own) for own in tokens)
        # The last batch's prefixes are still cached, and another member's weights computed them.
        this_batch = object()
        jobs = [Job(list(prompt), next(reports), namespace=this_batch, **fields) for prompt, fields in work]
        self.engine.worker.submit(*jobs)
        try:
            if error := await ended.get():
                raise error
        except BaseException:
            for job in jobs:
                job.ended = True
            # The caller may change the weights next, and a step may still be reading them.
            self.engine.worker.between_steps(lambda: None).result()
            raise
        return tokens

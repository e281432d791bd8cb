"""The direct and the meta pass for a whole batch, on the prompts that the server builds.

A batch joins the idle engine at once, so its steps, and with them its rounding, are the same every time.
"""

import asyncio
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from knowsvc.chat.draft import answer_of
from knowsvc.chat.escaping import Escaper
from knowsvc.chat.prompts import META_PROMPTS, NO_THINKING, meta_requests, shown_tools
from knowsvc.chat.request import text_of
from knowsvc.engines.base import VISIBLE_TOKENS, group_logprob
from knowsvc.engines.describe import special_tokens, template_of
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.engines.local.job import Job, SampledToken
from knowsvc.engines.local.options import Options
from knowsvc.engines.local.text import encode_chat
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.protocol import Json
from knowsvc.signals.base import Signals
from knowsvc.signals.meta import meta_signals
from knowsvc.signals.samples import SAMPLING
from knowsvc.signals.yes_or_no import yes_and_no

# A check of an answer's tokens so far, which says whether the rest can be left unwritten.
Enough = Callable[[list[int]], bool]


class Prompts(NamedTuple):
    """The tokens of a question's two passes."""

    direct: list[int]
    meta: list[int]


class Prompter:
    """The server's prompts for a question, as tokens, and its reading of the tokens that come back."""

    # The options that the server draws extra samples with.
    sampling = SAMPLING

    def __init__(self, tokenizer: Any, plan: Plan) -> None:
        self.tokenizer = tokenizer
        self.plan = plan
        self.yes, self.no = map(sorted, yes_and_no(tokenizer))
        self.template = template_of(tokenizer)
        self._escaper = Escaper(special_tokens(tokenizer))

    def request(self, question: Question) -> Json:
        """The fields of the question's request that its prompt is made from."""
        asked = self.plan.request(question)
        shown = {name: asked[name] for name in ("messages", "documents", "chat_template_kwargs") if name in asked}
        return self._escaper.request(shown | shown_tools(asked))

    def encode(self, request: Json) -> list[int]:
        return encode_chat(self.tokenizer, Options.parse(request))

    def prompts(self, question: Question) -> Prompts:
        request = self.request(question)
        language = self.plan.language_for(question)
        instruction = (language == "en" and self.plan.meta_prompt) or META_PROMPTS[language]
        meta = self.template.without_thought(meta_requests(request, instruction)[0], request)
        return Prompts(self.encode(request), self.encode(meta))

    def plain_messages(self, question: Question) -> list[Json]:
        return [message | {"content": text_of(message)} for message in self.request(question)["messages"]]

    def follow_up(self, question: Question, reply: str, text: str) -> list[int]:
        """The prompt in which the user answers `reply` with `text`."""
        turns = [{"role": "assistant", "content": reply}, {"role": "user", "content": text}]
        request = self.request(question)
        own: Json = request | {"messages": [*request["messages"], *turns]}
        variables = own.pop("chat_template_kwargs", {}) | NO_THINKING
        return self.encode(self.template.without_thought(own, {"chat_template_kwargs": variables}))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def answer(self, tokens: Sequence[int]) -> str:
        """The reply without its reasoning."""
        return answer_of(self.decode(tokens))

    def length(self, prompts: Prompts) -> int:
        """The context that its passes need."""
        return max(len(prompts.direct) + self.plan.token_limit(), len(prompts.meta) + 1)

    def signals(self, logprobs: dict[int, float]) -> Signals:
        return meta_signals(group_logprob(logprobs, self.yes), group_logprob(logprobs, self.no))


class BatchPasses(Prompter):
    """Both passes for whole batches, on a local engine that serves nothing else meanwhile."""

    def __init__(self, engine: LocalEngine, plan: Plan) -> None:
        super().__init__(engine.tokenizer, plan)
        self._engine = engine
        # The transformers model, whose weights a trainer may change between batches.
        self.network, self.context = engine.network, engine.context_length

    def close(self) -> None:
        self._engine.close()

    async def both(
        self, direct: Sequence[tuple[list[int], Enough]], meta: Sequence[list[int]]
    ) -> tuple[list[list[int]], list[Signals]]:
        """Each greedy answer's tokens, and each meta pass's signals."""
        work: list[tuple[list[int], dict[str, Any], Enough]]
        work = [(prompt, {"max_tokens": self.plan.token_limit()}, enough) for prompt, enough in direct]
        scoring = {"top_logprobs": VISIBLE_TOKENS, "groups": (self.yes, self.no)}
        work += [(prompt, scoring, lambda _: False) for prompt in meta]
        tokens = await self._run(work, in_pairs=bool(direct))
        answers = [[token.id for token in answer] for answer in tokens[: len(direct)]]
        return answers, [self.signals(token.alternatives) for (token,) in tokens[len(direct) :]]

    async def meta(self, batch: Sequence[Prompts]) -> list[Signals]:
        return (await self.both([], [prompts.meta for prompts in batch]))[1]

    async def _run(
        self, work: Sequence[tuple[list[int], dict[str, Any], Enough]], *, in_pairs: bool
    ) -> list[list[SampledToken]]:
        loop, running = asyncio.get_running_loop(), len(work)
        tokens: list[list[SampledToken]] = [[] for _ in work]
        ended: asyncio.Queue[Exception | None] = asyncio.Queue()

        def report(index: int, result: SampledToken | Exception) -> None:
            nonlocal running
            if isinstance(result, Exception):
                loop.call_soon_threadsafe(ended.put_nowait, result)
                return
            tokens[index].append(result)
            if result.finish_reason or work[index][2]([token.id for token in tokens[index]]):
                jobs[index].ended = True
                running -= 1
                if not running:
                    loop.call_soon_threadsafe(ended.put_nowait, None)

        # The last batch's prefixes are still cached, and another member's weights computed them.
        shared: dict[str, Any] = {"namespace": object(), "adapter": self._engine.adapter}
        jobs = [
            Job(list(prompt), functools.partial(report, index), **shared, **fields)
            for index, (prompt, fields, _) in enumerate(work)
        ]
        # A question's two passes stand side by side, and share its tokens while both are running.
        self._engine.worker.submit(*(sorted(jobs, key=lambda job: job.tokens) if in_pairs else jobs))
        try:
            if error := await ended.get():
                raise error
        except BaseException:
            for job in jobs:
                job.ended = True
            # The caller may change the weights next, and a step may still be reading them.
            self._engine.worker.between_steps(lambda: None).result()
            raise
        return tokens

"""What lies between vLLM's chat handler and its engines: the choice of a rank, and the tokens that come back."""

from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any


class Ranks:
    """The engines of data parallelism, and how many calls this process has running on each."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.running = Counter[int]()
        self._last = 0

    def least_busy(self) -> int:
        """Equally busy ones take turns."""
        in_turn = [(self._last + step) % self.count for step in range(1, self.count + 1)]
        self._last = min(in_turn, key=self.running.__getitem__)
        return self._last


class RankRoute:
    """The one rank that runs all of a request's passes, since only that one has its prompt in its cache."""

    def __init__(self, ranks: Ranks) -> None:
        self.ranks = ranks
        self._rank: int | None = None

    def rank(self) -> int:
        if self._rank is None:
            self._rank = self.ranks.least_busy()
        return self._rank


class Call:
    """A stand-in for vLLM's engine client, in one call of the chat handler."""

    def __init__(self, client: Any, route: RankRoute) -> None:
        self._client = client
        self._route = route
        # By the index of their choice.
        self.tokens: dict[int, list[int]] = defaultdict(list)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    async def generate(self, *arguments: Any, **options: Any) -> AsyncGenerator[Any]:
        ranks, rank = self._route.ranks, self._route.rank()
        if ranks.count > 1:
            options["data_parallel_rank"] = rank
        ranks.running[rank] += 1
        try:
            async with aclosing(self._client.generate(*arguments, **options)) as results:
                async for result in results:
                    for output in result.outputs:
                        self.tokens[output.index] += output.token_ids
                    yield result
        finally:
            ranks.running[rank] -= 1


class HeardCall(Call):
    """A call for a whole reply of one choice, whose text is heard while it is written."""

    def __init__(self, client: Any, route: RankRoute, hear: Callable[[str], None]) -> None:
        super().__init__(client, route)
        self._hear = hear

    async def generate(self, prompt: Any, sampling: Any, *arguments: Any, **options: Any) -> AsyncGenerator[Any]:
        """Each result holds all that has been written, and the handler reads only the last."""
        sampling.output_kind = type(sampling.output_kind).CUMULATIVE
        heard = 0
        async with aclosing(super().generate(prompt, sampling, *arguments, **options)) as results:
            async for result in results:
                (output,) = result.outputs
                self.tokens[0] = list(output.token_ids)
                self._hear(output.text[heard:])
                heard = len(output.text)
                yield result

"""Lay a prompt out, with an encoder whose answers are awaited."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from knowsvc.claims.network import Vectors
from knowsvc.common.threads import off_the_loop, size_of
from knowsvc.engines.encoders import Encoders
from knowsvc.errors import EngineError
from knowsvc.protocol import TaskName
from knowsvc.tasks import Layout, Prompt, purposes
from knowsvc.tasks.purposes import Round
from knowsvc.tasks.reading import messages_of, named_layout, needs_encoder, read_layout

# Each takes about 500 bytes.
_KEPT_BLOCKS = 20_000


class KnownBlocks:
    """What one encoder made of the latest blocks. An application's instructions and sources come again."""

    def __init__(self) -> None:
        self._rows: OrderedDict[str, Vectors] = OrderedDict()

    async def rows(self, encoders: Encoders, texts: Sequence[str]) -> list[Vectors]:
        """The first network's probabilities for each text."""
        found = {text: self._rows[text] for text in texts if text in self._rows}
        if new := [text for text in texts if text not in found]:
            by_words, _ = purposes.shipped()
            found.update(zip(new, by_words.probabilities(await encoders.describe(new)), strict=True))
        for text, row in found.items():
            self._rows[text] = row
            self._rows.move_to_end(text)
        while len(self._rows) > _KEPT_BLOCKS:
            self._rows.popitem(last=False)
        return [found[text] for text in texts]


async def laid_out(
    prompt: Prompt, named: TaskName | None, encoders: Encoders, known: KnownBlocks | None = None
) -> Layout:
    """Where the encoder cannot load, the request's structure alone decides."""
    size = size_of(prompt.messages, prompt.documents)
    known = known or KnownBlocks()
    if named != "fields" and await off_the_loop(size, needs_encoder, prompt):
        with suppress(EngineError):
            messages = await off_the_loop(size, messages_of, prompt)
            rounds = purposes.rounds(messages)
            while wanted := await off_the_loop(size, _next_of, rounds):
                wanted.keep(await known.rows(encoders, wanted.texts))
            return await off_the_loop(size, named_layout, prompt, messages, named)
    return await off_the_loop(size, read_layout, prompt, None, named)


def _next_of(rounds: Iterator[Round]) -> Round | None:
    return next(rounds, None)

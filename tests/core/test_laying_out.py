"""A prompt's layout, as a server reads it."""

import pytest

from knowsvc.core import laying_out
from knowsvc.core.laying_out import KnownBlocks, laid_out
from knowsvc.engines.loaded_encoders import LoadedEncoders
from knowsvc.settings import Settings
from knowsvc.tasks import Prompt
from knowsvc.tasks.reading import read_layout
from tests.support.chat import user

TOLD = "Answer from this text.\n\nParcels arrive within 4 days. Gift cards last for two years."


class Noting(LoadedEncoders):
    def __init__(self):
        super().__init__(Settings.model_fields["encoder"].default, None, "auto")
        self.asked = []

    async def describe(self, texts):
        self.asked.append(list(texts))
        return await super().describe(texts)


def asking(question):
    return Prompt(user(f"{TOLD}\n\n{question}"))


@pytest.mark.parametrize("named", [None, "recall", "fields"])
async def test_it_is_the_layout_that_the_fit_reads(named):
    encoders, prompt = Noting(), asking("How long do gift cards last?")
    expected = read_layout(prompt, lambda texts: encoders._sentences.describing.submit(texts).result(), named)
    assert await laid_out(prompt, named, encoders) == expected


async def test_only_new_blocks_go_to_the_encoder():
    encoders, known, second = Noting(), KnownBlocks(), asking("When does a parcel come?")
    await laid_out(asking("How long do gift cards last?"), None, encoders, known)
    encoders.asked.clear()
    layout = await laid_out(second, None, encoders, known)
    assert encoders.asked == [["When does a parcel come?"]]
    assert layout.task == "grounded" and layout == await laid_out(second, None, encoders)


async def test_the_block_that_was_longest_unused_is_forgotten(monkeypatch):
    monkeypatch.setattr(laying_out, "_KEPT_BLOCKS", 2)
    encoders, known = Noting(), KnownBlocks()
    for texts in (["One.", "Two."], ["One."], ["Three."], ["One.", "Two.", "Three."]):
        assert len(await known.rows(encoders, texts)) == len(texts)
    assert encoders.asked == [["One.", "Two."], ["Three."], ["Two."]]

"""Word an answer to match its confidence. The model's own text is never edited: words are only put before it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from knowsvc.common.threads import off_the_loop
from knowsvc.hedging.phrasing import Phrasing
from knowsvc.protocol import Knowledge, Sentence
from knowsvc.text.sentences import Piece, is_json, split

# From a sentence and the words to work into it, to the result, or None.
Rewriter = Callable[[str, str], Awaitable[str | None]]
# Each is a request to the engine. Further sentences get the plain wording.
_MOST_REWRITES = 16
# In characters. No model would write a longer sentence again word for word.
_LONGEST_REWRITE = 2000


@dataclass(frozen=True)
class _Edit:
    start: int
    end: int
    text: str
    # It is part of the sentence that starts there. Otherwise it stands on a line of its own.
    inline: bool


async def hedge(
    content: str,
    start: int,
    knowledge: Knowledge,
    sentences: Sequence[Sentence] | None,
    phrasing: Phrasing,
    rewrite: Rewriter,
) -> tuple[str, list[Sentence]]:
    """The content in words that fit, and its sentences as they then stand. The answer begins at `start`."""
    pieces = await off_the_loop(len(content), split, content, start)
    doubted = [
        (piece, sentence.confidence)
        for piece, sentence in zip(pieces, sentences or (), strict=False)
        if piece.is_prose and not _is_sure(sentence.confidence, knowledge.threshold)
    ]
    if not pieces or is_json(content[start:]):
        edits = []
    elif doubted:
        edits = await asyncio.gather(*(_edit(content, *each, phrasing, rewrite) for each in doubted[:_MOST_REWRITES]))
        edits += [await _edit(content, *each, phrasing, None) for each in doubted[_MOST_REWRITES:]]
    elif knowledge.knows:
        edits = []
    elif pieces[0].is_prose and pieces[0].start == start:
        # A hedge inside the first of several sentences would seem to be about that one alone.
        edits = [await _edit(content, pieces[0], knowledge.confidence, phrasing, None if pieces[1:] else rewrite)]
    else:
        line = content.rfind("\n", 0, start) + 1
        at = start if content[line:start].strip() else line
        edits = [_Edit(at, at, f"{phrasing.band(knowledge.confidence).lead}\n\n", inline=False)]

    kept = zip([0, *(edit.end for edit in edits)], edits, strict=False)
    worded = (
        "".join(content[at : edit.start] + edit.text for at, edit in kept) + content[edits[-1].end if edits else 0 :]
    )
    return worded, await off_the_loop(len(content), list, _moved(sentences or (), edits, worded))


def _is_sure(confidence: float | None, threshold: float | None) -> bool:
    return confidence is not None and threshold is not None and confidence >= threshold


async def _edit(
    content: str, piece: Piece, confidence: float | None, phrasing: Phrasing, rewrite: Rewriter | None
) -> _Edit:
    band, sentence = phrasing.band(confidence), content[piece.start : piece.end]
    may_change = "`" not in sentence and len(sentence) <= _LONGEST_REWRITE
    if rewrite and band.rewrite and may_change and (text := await rewrite(sentence, band.rewrite)):
        return _Edit(piece.start, piece.end, text, inline=True)
    return _Edit(piece.start, piece.start, band.lead + ("" if band.lead[-1] in "：，。" else " "), inline=True)


def _moved(sentences: Sequence[Sentence], edits: Sequence[_Edit], content: str) -> Iterator[Sentence]:
    waiting, shift = list(reversed(edits)), 0
    for sentence in sentences:
        start = sentence.start + shift
        while waiting and waiting[-1].start <= sentence.start:
            edit = waiting.pop()
            growth = len(edit.text) - (edit.end - edit.start)
            start += 0 if edit.inline and edit.start == sentence.start else growth
            shift += growth
        end = sentence.end + shift
        yield sentence.model_copy(update={"text": content[start:end], "start": start, "end": end})

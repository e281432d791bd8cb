"""Word an answer to match its confidence. The model's own text is never edited: words are only put before it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from knowsvc.claims.parts import Part
from knowsvc.common.threads import off_the_loop
from knowsvc.hedging.phrasing import Phrasing
from knowsvc.protocol import Knowledge, Sentence
from knowsvc.text.sentences import is_json

# From a sentence and the words to work into it, to the result, or None.
Rewriter = Callable[[str, str], Awaitable[str | None]]
# Each is a request to the engine. Further sentences get the plain wording.
_MOST_REWRITES = 16
# In characters. No model would write a longer sentence again word for word.
_LONGEST_REWRITE = 2000
_CODE_INDENT = "    "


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
    parts: Sequence[Part],
    knowledge: Knowledge,
    phrasing: Phrasing,
    rewrite: Rewriter,
) -> tuple[str, list[Sentence]]:
    """The content in words that fit, and its sentences as they then stand. The parts count from `start`."""
    sentences = knowledge.sentences or ()
    parts = [part._replace(start=start + part.start, end=start + part.end) for part in parts]
    doubted = [
        (part, sentence.confidence)
        for part, sentence in zip(parts, sentences, strict=False)
        if part.form == "sentence" and part.kind == "claim" and not _is_sure(sentence.confidence, knowledge.threshold)
    ]
    line = content.rfind("\n", 0, start) + 1
    # The answer begins after its indent, which may be what makes it code.
    is_indented = content[line:start].expandtabs(4).startswith(_CODE_INDENT) and not content[line:start].strip()
    if not parts or is_json(content[start:]):
        edits = []
    elif doubted and not is_indented:
        edits = await asyncio.gather(*(_edit(content, *each, phrasing, rewrite) for each in doubted[:_MOST_REWRITES]))
        edits += [await _edit(content, *each, phrasing, None) for each in doubted[_MOST_REWRITES:]]
    elif knowledge.knows:
        edits = []
    elif parts[0].form == "sentence" and parts[0].start == start and not is_indented:
        # A hedge inside the first of several sentences would seem to be about that one alone.
        edits = [await _edit(content, parts[0], knowledge.confidence, phrasing, None if parts[1:] else rewrite)]
    else:
        at = start if content[line:start].strip() else line
        edits = [_Edit(at, at, f"{phrasing.band(knowledge.confidence).lead}\n\n", inline=False)]

    worded = _applied(edits, content)
    return worded, await off_the_loop(len(content), list, _moved(sentences, edits, worded))


def _applied(edits: Sequence[_Edit], content: str) -> str:
    pieces, at = [], 0
    for edit in edits:
        pieces += [content[at : edit.start], edit.text]
        at = edit.end
    return "".join(pieces) + content[at:]


def _is_sure(confidence: float | None, threshold: float | None) -> bool:
    return confidence is not None and threshold is not None and confidence >= threshold


async def _edit(
    content: str, part: Part, confidence: float | None, phrasing: Phrasing, rewrite: Rewriter | None
) -> _Edit:
    band, sentence = phrasing.band(confidence), content[part.start : part.end]
    may_change = "`" not in sentence and len(sentence) <= _LONGEST_REWRITE
    if rewrite and band.rewrite and may_change and (text := await rewrite(sentence, band.rewrite)):
        return _Edit(part.start, part.end, text, inline=True)
    return _Edit(part.start, part.start, band.lead + ("" if band.lead[-1] in "：，。" else " "), inline=True)


def _moved(sentences: Sequence[Sentence], edits: Sequence[_Edit], content: str) -> Iterator[Sentence]:
    waiting, shift = list(reversed(edits)), 0
    for sentence in sentences:
        start = sentence.start + shift
        while waiting and waiting[-1].start <= sentence.start:
            edit = waiting.pop()
            growth = len(edit.text) - (edit.end - edit.start)
            if not (edit.inline and edit.start == sentence.start):
                start += growth
            shift += growth
        end = sentence.end + shift
        yield sentence.model_copy(update={"text": content[start:end], "start": start, "end": end})

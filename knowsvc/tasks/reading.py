"""Read a prompt's layout: its task, its question, its passages and its options."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knowsvc.claims.network import Network, Vectors
from knowsvc.protocol import TaskName
from knowsvc.tasks import lists, purposes, unread
from knowsvc.tasks.base import Prompt
from knowsvc.tasks.blocks import Gap, blocks_of
from knowsvc.tasks.layout import SYSTEM_ROLES, Layout, Passage, document_text
from knowsvc.tasks.purposes import Message, Purpose, Speaker

Encode = Callable[[Sequence[str]], Vectors]
Mask = NDArray[np.bool_]

_OF_SOURCES = [Purpose.HEADING, Purpose.FROM_SOURCES]
_ASKS = [Purpose.QUESTION, Purpose.SUM]
_OF_A_TEMPLATE = [purpose for purpose in Purpose if purpose not in (Purpose.SOURCE, *_ASKS)]
# The probability at which one block makes a request grounded, and the lower one at which it then is a source.
_GROUNDS = 0.6
_KEPT = 0.15
_LIKELY = 0.5
# In characters. A message past the cap on reading is not taken for conversation if it is longer than this.
_LONGEST_TALK = 1000
_LONGEST_QUESTION = 2000


class Judged(NamedTuple):
    """A message with a row for each block, which holds the probability of each `Purpose`."""

    message: Message
    rows: Vectors


def needs_encoder(prompt: Prompt) -> bool:
    """False where structure settles the layout: under a schema or a grammar's choices, and with no text to read."""
    if prompt.schema is not None or prompt.choices:
        return False
    roles = (message["role"] for message in prompt.messages)
    return any(role in (*SYSTEM_ROLES, "user") and text.strip() for role, text in zip(roles, prompt.texts, strict=True))


def read_layout(prompt: Prompt, encode: Encode | None, named: TaskName | None = None) -> Layout:
    """`named` is the task that the request has named, if it has. With no encoder it goes by structure alone."""
    if prompt.schema is not None or named == "fields":
        return Layout(named or "fields", prompt.last_turn.strip()[-_LONGEST_QUESTION:], prompt.everything)
    messages = messages_of(prompt)
    by_words, _ = purposes.shipped()
    if encode is not None and needs_encoder(prompt):
        purposes.read_words(messages, lambda texts: by_words.probabilities(encode(texts)))
    return named_layout(prompt, messages, named)


def named_layout(prompt: Prompt, messages: Sequence[Message], named: TaskName | None) -> Layout:
    """As `layout_of`, with the shipped network and under the task that the request has named."""
    _, by_place = purposes.shipped()
    layout = layout_of(prompt, messages, by_place, is_named_grounded=named == "grounded")
    return replace(layout, task=named) if named else layout


def messages_of(prompt: Prompt) -> list[Message]:
    """Those that need reading: the user's last turn, the system messages, and the earlier turns from the newest."""
    roles = [message["role"] for message in prompt.messages]
    turns = [at for at in reversed(range(len(roles))) if roles[at] == "user"]
    speakers: dict[int, Speaker] = dict.fromkeys(turns[:1], "last_turn")
    speakers |= {at: "system" for at, role in enumerate(roles) if role in SYSTEM_ROLES}
    speakers |= dict.fromkeys(turns[1:], "earlier_turn")
    messages = []
    for at, speaker in speakers.items():
        text = prompt.texts[at]
        if blocks := blocks_of(text, is_system=speaker == "system"):
            messages.append(Message(at, speaker, text, blocks))
    return messages


def layout_of(
    prompt: Prompt, messages: Sequence[Message], by_place: Network, *, is_named_grounded: bool = False
) -> Layout:
    """Of messages whose words have been read, as far as they will be."""
    read = [message for message in messages if message.read]
    judged = [Judged(message, _rows(message, read, by_place)) for message in messages]
    is_grounded = is_named_grounded or prompt.has_retrieved or any(map(_grounds, judged))

    passages = list(_results(prompt))
    if is_grounded:
        passages += [passage for each in judged for passage in _passages(each)]
    passages.sort()
    options = tuple(prompt.choices) or next(filter(None, map(_options, judged)), ())
    turns = [each for each in judged if each.message.speaker != "system"]
    asking = next((each for each in turns if _asks(each, is_grounded).any()), None)

    task: TaskName = "recall"
    if options:
        task = "choice"
    elif is_grounded:
        task = "grounded"
    elif asking and asking.rows[:, Purpose.SUM].max() >= _LIKELY:
        task = "reasoning"
    question = _question(asking, is_grounded) if asking else ""
    return Layout(task, question, (*passages, *_documents(prompt)), options)


def _rows(message: Message, read: Sequence[Message], by_place: Network) -> Vectors:
    """A block that the model passed over is a source if the request turns out to be grounded."""
    if not read or (not message.read and len(message.text) > _LONGEST_TALK):
        return np.eye(len(Purpose), dtype=np.float32)[unread.purposes_of(message)]
    rows = np.zeros((len(message.blocks), len(Purpose)), np.float32)
    rows[:, Purpose.SOURCE] = _KEPT
    if message.read:
        rows[sorted(message.read)] = by_place.probabilities(purposes.place_inputs(message, read))
        _join_word_problem(message, rows)
    rows[message.worked] = np.eye(len(Purpose))[Purpose.EXAMPLE]
    return rows


def _join_word_problem(message: Message, rows: Vectors) -> None:
    """The statements on the line of a calculation's question are its terms, though each alone reads as a source."""
    may_be_sum = np.flatnonzero(rows[:, Purpose.SUM] >= _KEPT)
    if message.speaker == "system" or not may_be_sum.size:
        return
    last = int(may_be_sum[-1])
    first = unread.start_of_line(message.blocks, last)
    line = rows[first : last + 1]
    is_announced = rows[: last + 1, _OF_SOURCES].sum(axis=1).max() >= _LIKELY
    if not is_announced and unread.looks_like_a_sum(message, message.blocks[first : last + 1]):
        is_told = line[:, [Purpose.SOURCE, Purpose.SUM]].sum(axis=1) >= _KEPT
        if is_told[:-1].any():
            line[is_told] = np.eye(len(Purpose))[Purpose.SUM]


def _grounds(judged: Judged) -> bool:
    if _is_one_sentence_turn(judged.message):
        return False
    return bool(judged.rows[:, [Purpose.SOURCE, *_OF_SOURCES]].sum(axis=1).max() >= _GROUNDS)


def _is_one_sentence_turn(message: Message) -> bool:
    """Such a last turn is what the user asks, whatever it sounds like."""
    return message.speaker == "last_turn" and [block.form for block in message.blocks] == ["sentence"]


def _sources(judged: Judged) -> Mask:
    """Whether each block is a source, in a request that is grounded."""
    message, rows = judged
    is_kept = (rows[:, Purpose.SOURCE] >= _KEPT) & (rows[:, Purpose.EXAMPLE] < _LIKELY)
    if message.speaker == "last_turn":
        is_kept &= rows[:, Purpose.SOURCE] > rows[:, _ASKS].sum(axis=1)
    is_text = np.array([block.form not in ("tag", "empty") for block in message.blocks])
    return np.asarray(is_kept & is_text & (not _is_one_sentence_turn(message)))


def _asks(judged: Judged, is_grounded: bool) -> Mask:
    """Whether each block is the user's own words. A turn with no source asks something, if only in its likeliest."""
    if is_grounded:
        is_source = _sources(judged)
        asking = np.where(is_source, 0, judged.rows[:, _ASKS].sum(axis=1))
        least = _KEPT if is_source.any() else 0
    else:
        asking, least = 1 - judged.rows[:, _OF_A_TEMPLATE].sum(axis=1), 0
    return np.asarray(asking >= np.clip(asking.max(), least, _LIKELY))


def _runs(message: Message, chosen: Mask) -> Iterator[tuple[int, int]]:
    """The spans of the chosen blocks, joined where they follow each other."""
    for is_chosen, run in groupby(zip(message.blocks, chosen, strict=True), key=lambda pair: bool(pair[1])):
        blocks = [block for block, _ in run]
        if is_chosen:
            yield blocks[0].start, blocks[-1].end


def _question(judged: Judged, is_grounded: bool) -> str:
    spans = _runs(judged.message, _asks(judged, is_grounded))
    return "\n".join(judged.message.text[start:end] for start, end in spans)[-_LONGEST_QUESTION:]


def _passages(judged: Judged) -> Iterator[Passage]:
    message = judged.message
    chosen = _sources(judged)
    # A label on a source's own line may name its subject.
    chosen[:-1] |= chosen[1:] & np.array([block.gap == Gap.COLON for block in message.blocks[1:]], bool)
    for start, end in _runs(message, chosen):
        yield Passage(message.index, None, start, end, message.text[start:end])


def _options(judged: Judged) -> tuple[str, ...]:
    """The last list that is put to the model. One in an earlier turn has been answered."""
    message, rows = judged
    if message.speaker == "earlier_turn":
        return ()
    for at in reversed(np.flatnonzero(rows[:, Purpose.OPTIONS] >= _LIKELY)):
        block = message.blocks[at]
        items = block.items or lists.in_a_row(message.text_of(block))
        if len(items) > 1:
            return items
    return ()


def _results(prompt: Prompt) -> Iterator[Passage]:
    for at in prompt.results:
        text = prompt.texts[at]
        if text.strip():
            yield Passage(at, None, 0, len(text), text)


def _documents(prompt: Prompt) -> Iterator[Passage]:
    for at, document in enumerate(prompt.documents):
        text = document_text(document)
        if text.strip():
            yield Passage(None, at, 0, len(text), text)

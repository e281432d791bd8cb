"""Outline a reply: split it into parts, and have the encoder say what each of them does."""

import asyncio
import functools
import logging
import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from knowsvc.chat.draft import Draft
from knowsvc.claims import kinds, parts, traits
from knowsvc.claims.kinds import KindModel
from knowsvc.claims.languages import language_of
from knowsvc.claims.outline import Outline
from knowsvc.claims.parts import Part
from knowsvc.common.threads import cached_property, off_the_loop
from knowsvc.engines.encoder import SentenceEncoder
from knowsvc.errors import EngineError
from knowsvc.tasks import Prompt, Task

logger = logging.getLogger(__name__)

# What is past these limits is not read, and so counts as a claim.
_MOST_PARTS = 64
_MOST_BYTES = 400
_LONGEST_QUESTION = 300
_LONGEST_FRAGMENT = 30
_MOST_BARE_WORDS = 2
_MOST_BARE_BYTES = 30
_QUESTION_MARK = re.compile(r"[?？؟]")
_NUMBER = re.compile(r"\d+")
# The encoder uses every core by itself, so replies take turns.
_THREAD = ThreadPoolExecutor(1, thread_name_prefix="knowsvc-encoder")


def question_of(turn: str) -> str:
    """What the encoder reads of the user's last turn: the end of its last line, since passages mostly come first."""
    return turn.strip().rpartition("\n")[2][-_LONGEST_QUESTION:]


class Outliner:
    """The encoder with its kind model. Where they cannot load, every part is a claim."""

    def __init__(self, source: str) -> None:
        self._source = source

    async def load(self) -> None:
        """A server calls this at its start, so that no request waits for a download."""
        await asyncio.wrap_future(_THREAD.submit(self._classes, "Hello", ["Hello"]))
        await asyncio.to_thread(language_of, "Hello", "Hello")

    async def outline(self, prompt: Prompt, task: Task, draft: Draft, *, is_logged: bool) -> Outline:
        question, answer = question_of(prompt.last_turn), draft.answer
        language = language_of(question, answer)
        found = await off_the_loop(len(answer), parts.split, answer, language)
        classes = await self._read(question, answer, found)
        found = [part._replace(kind=kinds.kind_of(classes.get(part, "claim"))) for part in found]
        if draft.cut_off and _trails_off_a_refusal(found):
            found[-1] = found[-1]._replace(kind="declines")
        if len(found) == 1 and _is_bare_answer(question, answer):
            found = [_claiming(found[0])]
        result = await off_the_loop(len(answer) + len(prompt.last_turn), task.result_span, prompt, answer)
        if result:
            found = [_claiming(part) if part.start < result[1] and result[0] < part.end else part for part in found]

        has_several = not result and sum(part.kind == "claim" for part in found) > 1
        count = traits.SEVERAL_CLAIMS if has_several else traits.ONE_CLAIM
        author = traits.LOGGED if is_logged else traits.OWN
        return Outline.of(found, (language, count, author, _content(found, classes.values())))

    async def _read(self, question: str, answer: str, found: Sequence[Part]) -> dict[Part, str]:
        """The class of each part that need not be a claim."""
        asked = set(_NUMBER.findall(question))
        readable = [part for part in found[:_MOST_PARTS] if _may_claim_nothing(part, answer, asked)]
        if not readable:
            return {}
        texts = [answer[part.start : part.end] for part in readable]
        classes = await asyncio.wrap_future(_THREAD.submit(self._classes, question, texts))
        return dict(zip(readable, classes, strict=True))

    def _classes(self, question: str, texts: Sequence[str]) -> list[str]:
        if self._models is None:
            return ["claim"] * len(texts)
        encoder, model = self._models
        vectors = encoder.encode([question, *texts])
        return model.classes(kinds.inputs_of(vectors[0], vectors[1:]))

    @cached_property
    def _models(self) -> tuple[SentenceEncoder, KindModel] | None:
        try:
            return SentenceEncoder(self._source), KindModel.load()
        except EngineError as error:
            logger.warning(
                "%s. Without that encoder, every sentence is scored as a claim: a greeting may be withheld, and a "
                "refusal called known. "
                "Set KNOWSVC_ENCODER to a folder that holds it",
                error,
            )
            return None


@functools.cache
def outliner(source: str) -> Outliner:
    """One for the whole process, since the encoder is large."""
    return Outliner(source)


def _may_claim_nothing(part: Part, answer: str, asked: set[str]) -> bool:
    """Code is a claim without being read, and so is a part with a number that was not `asked` about."""
    text = answer[part.start : part.end]
    if part.form == "code" or len(text.encode(errors="replace")) > _MOST_BYTES:
        return False
    return asked.issuperset(_NUMBER.findall(text))


def _trails_off_a_refusal(found: Sequence[Part]) -> bool:
    """Whether only a few words follow a refusal. They are too few to read, and must not make a known answer of it."""
    earlier = {part.kind for part in found[:-1]}
    return "declines" in earlier and "claim" not in earlier and found[-1].end - found[-1].start <= _LONGEST_FRAGMENT


def _is_bare_answer(question: str, answer: str) -> bool:
    """Whether a reply ends with no punctuation, or meets a question with a word or two. Too little is there to read."""
    is_terse = len(answer.split()) <= _MOST_BARE_WORDS and len(answer.encode(errors="replace")) <= _MOST_BARE_BYTES
    return answer.rstrip()[-1].isalnum() or (is_terse and bool(_QUESTION_MARK.search(question)))


def _claiming(part: Part) -> Part:
    """A bare answer, the chosen option or the sum's result is no small talk, whatever it sounds like."""
    return part._replace(kind="claim") if part.kind == "no_claim" else part


def _content(found: Sequence[Part], classes: Collection[str]) -> str:
    if any(part.form == "code" for part in found):
        return traits.CODE
    return traits.REWRITE if "rewrite" in classes else traits.PROSE

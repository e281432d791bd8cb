"""Outline a reply: split it into parts, and have the encoder say what each of them does."""

import functools
import re
from collections.abc import Collection, Sequence

from knowsvc.claims import kinds, parts, traits
from knowsvc.claims.kinds import KindModel
from knowsvc.claims.languages import language_of
from knowsvc.claims.outline import Outline
from knowsvc.claims.parts import Part
from knowsvc.common.threads import off_the_loop
from knowsvc.engines.encoders import Encoders
from knowsvc.errors import EngineError
from knowsvc.signals.base import Evidence

# What is past these limits is not read, and so counts as a claim.
_MOST_PARTS = 64
_MOST_BYTES = 400
_LONGEST_QUESTION = 300
_LONGEST_FRAGMENT = 30
_MOST_BARE_WORDS = 2
_MOST_BARE_BYTES = 30
_QUESTION_MARK = re.compile(r"[?？؟]")
_NUMBER = re.compile(r"\d+")
_kind_model = functools.cache(KindModel.load)


def question_of(turn: str) -> str:
    """What the encoder reads of the user's last turn: the end of its last line, since passages mostly come first."""
    return turn.strip().rpartition("\n")[2][-_LONGEST_QUESTION:]


async def outline(encoders: Encoders, evidence: Evidence, *, is_logged: bool, ended: Sequence[Part] = ()) -> Outline:
    """Of an answer that is still being written, only the parts that have `ended`."""
    prompt, draft = evidence.prompt, evidence.draft
    question, answer = question_of(prompt.last_turn), draft.answer
    language = language_of(question, answer)
    # A result's confidence stands for its whole part, so no statement may be joined to it by mistake.
    split = functools.partial(parts.split, at_every_stop=evidence.task.has_result)
    found = list(ended) or await off_the_loop(len(answer), split, answer, language)
    classes = await _read(encoders, question, answer, found)
    found = [part._replace(kind=kinds.kind_of(classes.get(part, "claim"))) for part in found]
    if draft.cut_off and _trails_off_a_refusal(found):
        found[-1] = found[-1]._replace(kind="declines")
    if len(found) == 1 and not ended and _is_bare_answer(question, answer):
        found = [_claiming(found[0])]
    result = await off_the_loop(len(answer) + len(prompt.last_turn), evidence.task.result_span, evidence.layout, answer)
    if result:
        found = [_claiming(part) if part.start < result[1] and result[0] < part.end else part for part in found]

    has_several = sum(part.kind == "claim" for part in found) > 1
    count = traits.SEVERAL_CLAIMS if has_several else traits.ONE_CLAIM
    author = traits.LOGGED if is_logged else traits.OWN
    return Outline.of(found, (language, count, author, _content(found, classes.values())))


async def _read(encoders: Encoders, question: str, answer: str, found: Sequence[Part]) -> dict[Part, str]:
    """The class of each part that need not be a claim. Where the encoder cannot load, every part is one."""
    asked = set(_NUMBER.findall(question))
    readable = [part for part in found[:_MOST_PARTS] if _may_claim_nothing(part, answer, asked)]
    if not readable:
        return {}
    try:
        vectors = await encoders.describe([question, *(answer[part.start : part.end] for part in readable)])
    except EngineError:
        return {}
    return dict(zip(readable, _kind_model().classes(kinds.inputs_of(vectors[0], vectors[1:])), strict=True))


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

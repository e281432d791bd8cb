"""Mode `trim`: deliver a reply without its weak claims, each item as soon as it is judged.

A stream and a whole reply look at the same beginnings of the answer, so they deliver the same text. What leaves is
built anew from that text, since any other field of an engine's may hold a removed claim.
"""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from knowsvc.chat.chunks import TextChunk
from knowsvc.chat.draft import Draft, call_fields
from knowsvc.chat.scores import SCORES
from knowsvc.chat.states import SO_FAR, STATES
from knowsvc.common.threads import off_the_loop
from knowsvc.core import delivery, verdicts
from knowsvc.core.cutting import Cut, Item, items_of
from knowsvc.core.events import Delta, Event, Usage, Verdict, Withheld
from knowsvc.core.following import Looks, ended_in
from knowsvc.core.passes import Passes
from knowsvc.core.prepared import PreparedRequest
from knowsvc.core.verdict_log import VerdictLog
from knowsvc.errors import EngineError
from knowsvc.protocol import Json, Knowledge, Sentence
from knowsvc.signals.base import Evidence
from knowsvc.signals.claims import Claim


async def trimmed(prepared: PreparedRequest, passes: Passes, verdict_log: VerdictLog) -> AsyncGenerator[Event]:
    running: dict[int, _Choice] = {}
    async for sent in passes.direct.chunks():
        chunk = sent.whole() if isinstance(sent, TextChunk) else sent
        if not chunk["choices"]:
            yield Usage(delivery.counts_only(chunk))
        for piece in chunk["choices"]:
            index = piece["index"]
            if index not in running:
                running[index] = _Choice(prepared, passes, piece)
            if piece.get("finish_reason") or not prepared.chat.streams:
                yield await running.pop(index).end(piece, verdict_log)
            elif delta := await running[index].go_on(piece):
                yield delta
    if running:
        raise EngineError("The engine's stream ended before its answer did")


class _Delivered(NamedTuple):
    """A delivered claim, with the evidence on which it passed."""

    confidence: float
    claim: Claim
    evidence: Evidence


class _Choice:
    """One choice, from its first piece to its verdict."""

    def __init__(self, prepared: PreparedRequest, passes: Passes, first: Json) -> None:
        self._prepared, self._passes, self._policy = prepared, passes, prepared.policy
        self._index, self._so_far = first["index"], first.get(SO_FAR)
        self._draft = passes.direct.new_draft()
        # A call that is judged may still come, and fail, and then no text must have left.
        self._looks = Looks() if prepared.has_standalone_claims and not self._policy.for_calls else None
        self._unseen: list[int] = []
        threshold = self._policy.planned.threshold
        assert threshold is not None  # Only a `max_risk` can leave none.
        self._cut = Cut(self._policy.options.omission, threshold)
        self._weakest: _Delivered | None = None
        self._sent = 0

    async def go_on(self, piece: Json) -> Delta | None:
        """The text that may leave after this piece."""
        if not self._add(piece) or not await self._passes.saw_whole_prompt():
            return None
        numbers = await self._so_far() if self._so_far else {}
        draft = replace(self._draft, states=numbers.get(STATES), scores=numbers.get(SCORES))
        if len(await off_the_loop(draft.size, getattr, draft, "spelled")) < self._unseen[-1]:
            return None  # The tokens' scores have not come yet.
        await self._catch_up(draft)
        text = _lead(draft) + self._cut.text
        if not self._cut.stands or len(text) == self._sent:
            return None
        return Delta(self._piece(text), {})

    async def end(self, piece: Json, verdict_log: VerdictLog) -> Verdict | Withheld:
        """The record keeps the verdict on the whole draft, since that is what an audit grades and a fit learns from."""
        draft, cut, options = self._draft, self._cut, self._policy.options
        self._add(piece)
        evidence, whole, is_beside_calls = await self._passes.judged(draft)
        if self._prepared.has_claims_in_prose and not (draft.is_empty or evidence.task.has_leaves):
            await self._catch_up(draft)
            await self._finish(await self._passes.evidence_beside_calls(draft) if evidence.draft.calls else evidence)
        finish_reason = delivery.finish_reason(piece) or "stop"

        if cut.stands is False or (cut.stands is None and whole.knows is False):
            whole = await self._withheld(whole, evidence)
            withheld = Withheld(self._index, self._policy.message, whole.withheld())
            await verdict_log.file(self._index, whole, evidence)
            if draft.calls and (options.calls == "deliver" or is_beside_calls):
                withheld.calls, withheld.finish_reason = draft.tool_calls, finish_reason
            return withheld

        outcome = {"action": "trimmed" if cut.removed else "answered", "removed": cut.removed}
        whole = await verdict_log.file(self._index, whole.model_copy(update=outcome), evidence)
        if cut.stands:
            text, knowledge = _lead(draft) + cut.text, self._of_delivered(whole)
        else:
            text = _lead(draft) + draft.content[draft.start :] if draft.answer else ""
            sentences = whole.sentences and _moved(whole.sentences, len(_lead(draft)) - draft.start)
            knowledge = whole.model_copy(update={"sentences": sentences})
        calls = call_fields(draft.tool_calls, finish_reason, streams=self._prepared.chat.streams)
        last = self._piece(text, **calls) | {"finish_reason": finish_reason}
        if (stop := piece.get("stop_reason")) in self._prepared.chat.stops:
            last["stop_reason"] = stop
        return Verdict(Delta(last, {}), knowledge)

    def _add(self, piece: Json) -> bool:
        """Whether there is a new beginning to look at."""
        self._draft.add(piece)
        new = self._looks.new_in(self._draft) if self._looks and self._cut.stands is not False else []
        self._unseen += new
        return bool(new)

    async def _catch_up(self, draft: Draft) -> None:
        while self._unseen and self._cut.stands is not False:
            beginning = draft.beginning(self._unseen.pop(0))
            answer = beginning.answer
            items, parts = await off_the_loop(len(answer), ended_in, self._prepared.prompt, answer)
            if items and items[-1].end > self._cut.end:
                await verdicts.off_the_loop(self._take, await self._passes.evidence_so_far(beginning, parts), items)

    async def _finish(self, evidence: Evidence) -> None:
        draft = evidence.draft
        items = await off_the_loop(draft.size, items_of, draft.answer, evidence.outline.parts)
        await verdicts.off_the_loop(self._take, evidence, items)
        self._cut.finish(draft.content[draft.start + self._cut.end :])

    def _take(self, evidence: Evidence, items: Sequence[Item]) -> None:
        draft = evidence.draft
        claims = {claim.part.start: claim for claim in evidence.claims if claim.part}
        sentences = _with_working(_moved(verdicts.sentences(evidence, self._policy), -draft.start), claims)
        for item in items:
            if item.end > self._cut.end and self._cut.take(draft.answer, item, sentences[item.parts]):
                for each in sentences[item.parts]:
                    if each.confidence is not None and each.start in claims:
                        self._note(_Delivered(each.confidence, claims[each.start], evidence))

    def _note(self, delivered: _Delivered) -> None:
        if self._weakest is None or delivered.confidence < self._weakest.confidence:
            self._weakest = delivered

    async def _withheld(self, whole: Knowledge, evidence: Evidence) -> Knowledge:
        explained = await verdicts.off_the_loop(verdicts.explained, evidence, self._policy, whole)
        removed = len(explained.fields or ()) + sum(each.kind == "claim" for each in explained.sentences or ())
        return whole.model_copy(update={"knows": False, "action": "abstained", "removed": removed})

    def _of_delivered(self, whole: Knowledge) -> Knowledge:
        cut = self._cut
        confidences = [each.confidence for each in cut.sentences if each.confidence is not None]
        changes: Json = {"knows": True, "confidence": min(confidences), "reason": None}
        if whole.sentences is not None:
            changes["sentences"] = _moved(cut.sentences, len(_lead(self._draft)))
        if cut.removed and self._weakest:
            signals = verdicts.signals_of(self._weakest.claim, self._weakest.evidence, self._policy)
            changes["signals"] = signals | {verdicts.CLAIM_COUNT: len(confidences)}
        if cut.removed and whole.options:
            changes["options"] = []
        return whole.model_copy(update=changes)

    def _piece(self, text: str, **calls: object) -> Json:
        """What has not been sent of this text, as a choice."""
        said: Json = {} if self._sent else {"role": "assistant"}
        said |= {"content": text[self._sent :] if text or not calls else None, **calls}
        self._sent = len(text)
        message = {"delta": said} if self._prepared.chat.streams else {"message": said | {"refusal": None}}
        return {"index": self._index, **message, "logprobs": None, "finish_reason": None}


def _with_working(sentences: list[Sentence], claims: Mapping[int, Claim]) -> list[Sentence]:
    """The working that leads to a result is not judged by itself. It stands or falls with that result."""
    answers = (each.confidence for each in sentences if each.start in claims and claims[each.start].is_answer)
    as_answer = {"confidence": next(answers, None)}
    for number, each in enumerate(sentences):
        if each.kind == "claim" and each.start not in claims:
            sentences[number] = each.model_copy(update=as_answer)
    return sentences


def _lead(draft: Draft) -> str:
    """The space before the answer. Reasoning there is left out."""
    before = draft.content[: draft.start]
    return before if before.isspace() else ""


def _moved(sentences: Sequence[Sentence], shift: int) -> list[Sentence]:
    return [each.model_copy(update={"start": each.start + shift, "end": each.end + shift}) for each in sentences]

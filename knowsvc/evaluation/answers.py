"""What came back for one question, and the graded row that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from knowsvc.calibration.examples import PooledStates
from knowsvc.chat.draft import Draft
from knowsvc.core import verdicts
from knowsvc.core.recording import RecordedAnswer
from knowsvc.evaluation.graders import BY_ALIAS, Grader
from knowsvc.evaluation.grading import matches_alias
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import ClaimSignals, Row
from knowsvc.protocol import Abstention, Json, Language
from knowsvc.signals import offered, states
from knowsvc.signals.base import Claim, Offer

# Every source that needs no pass of its own, and every pass that may have been recorded.
_EVERYTHING = Abstention(mode="flag", check=True)


@dataclass(frozen=True)
class Answer:
    """A reply with its verdict. `for_fitting` has the further fields of a row that a recorded one gives."""

    text: str
    knowledge: Json
    calls: Sequence[Json] = ()
    cut_off: bool = False
    for_fitting: Json = field(default_factory=dict)

    @classmethod
    def of(cls, choice: Json) -> Self:
        draft = Draft.of(choice)
        return cls(draft.answer, choice.get("knowledge", {}), draft.calls, draft.cut_off)

    @classmethod
    def recorded(cls, recorded: RecordedAnswer) -> Self:
        """Its signals are read anew, so that a fit has them all, whichever the serving head read."""
        evidence, knowledge = recorded.evidence, recorded.knowledge
        draft, fields = evidence.draft, Json(task=evidence.task.name, meta_prompt=recorded.meta_prompt)
        if not (draft.is_empty or draft.calls):
            first, *further = (_read(Claim(evidence, spans), recorded) for spans in evidence.claims)
            fields |= {"signals": first.signals, "states": first.states, "further_claims": further}
        return cls(draft.answer, knowledge.model_dump(), draft.calls, draft.cut_off, fields)

    async def grade(self, question: Question, grader: Grader) -> bool | None:
        return await grader.grade(question, self.text, calls=self.calls, cut_off=self.cut_off)


def _read(claim: Claim, recorded: RecordedAnswer) -> ClaimSignals:
    signals, _ = verdicts.read(offered(Offer(_EVERYTHING, claim.evidence.task.name)), claim)
    pooled, origin = states.pooled(claim, states.POOLS), recorded.origin
    packed = PooledStates.pack(pooled, origin.depths, origin.default_depth) if pooled else None
    return ClaimSignals(signals=recorded.knowledge.signals | signals, states=packed)


async def to_row(key: str, question: Question, language: Language, answer: Answer, grader: Grader) -> Row:
    """Its task is the one that scored it, unless its question asks for no claim."""
    knowledge = answer.knowledge
    scored_as = knowledge.get("task") if knowledge.get("task") != "chat" else None
    fields = {name: knowledge[name] for name in ("confidence", "calibrated", "reason", "release", "signals")}
    fields |= {"task": scored_as or question.task or "recall"} | answer.for_fitting
    return Row(
        key=key,
        question=question.question,
        answers=list(question.answers),
        set=question.set,
        language=language,
        answer=answer.text,
        cut_off=answer.cut_off,
        correct=await answer.grade(question, grader) if question.correct is None else question.correct,
        knows=bool(knowledge["knows"]),
        echo=grader == BY_ALIAS and matches_alias(question.question, question.answers),
        **fields | ({"task": "chat"} if question.task == "chat" else {}),
    )

"""What came back for one question, and the graded row that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from knowsvc.calibration.examples import PooledStates
from knowsvc.chat.draft import Draft, call_text
from knowsvc.core.recording import RecordedAnswer
from knowsvc.evaluation.graders import BY_ALIAS, Grader
from knowsvc.evaluation.grading import matches_alias
from knowsvc.evaluation.grading.calls import grade_arguments
from knowsvc.evaluation.grading.fields import grade_at, grade_fields
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import VERDICT_REASONS, ClaimSignals, FieldRow, Row, may_pass
from knowsvc.protocol import Abstention, Json, Language
from knowsvc.signals import offered, states
from knowsvc.signals.base import Claim, Offer, read
from knowsvc.signals.fields import LEAF_POOLS, LeafClaim, leaf_signals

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
        return cls(draft.answer, choice.get("knowledge", {}), draft.tool_calls, draft.cut_off)

    @classmethod
    def recorded(cls, recorded: RecordedAnswer) -> Self:
        """Its signals are read anew, so that a fit has them all, whichever the serving head read."""
        evidence, knowledge = recorded.evidence, recorded.knowledge
        draft, fields = evidence.draft, Json(task=evidence.task.name, meta_prompt=recorded.meta_prompt)
        fields["pass_failure"] = pass_failure(recorded)
        if knowledge.fields:
            fields["fields"] = _leaves(recorded)
        elif not (draft.is_empty or draft.calls or evidence.task.name == "fields"):
            first, *further = (_read(Claim(evidence, spans), recorded) for spans in evidence.claims)
            fields |= {"signals": first.signals, "states": first.states, "further_claims": further}
            fields |= {"traits": evidence.outline.traits, "kind": evidence.outline.kind}
        return cls(draft.answer, knowledge.model_dump(), draft.tool_calls, draft.cut_off, fields)

    async def grade(self, question: Question, grader: Grader) -> bool | None:
        return await grader.grade(question, self.text, calls=self.calls, cut_off=self.cut_off)


def pass_failure(recorded: RecordedAnswer) -> str | None:
    """Why one of its passes failed, if that may go right another time."""
    for result in recorded.evidence.passes.values():
        if may_pass(result.failure):
            return result.failure
    return None


def _read(claim: Claim, recorded: RecordedAnswer) -> ClaimSignals:
    offer = Offer(_EVERYTHING, claim.evidence.task.name, has_labels=bool(claim.evidence.prompt.choices))
    signals, _ = read(offered(offer), claim)
    return ClaimSignals(signals=recorded.knowledge.signals | signals, states=_packed(claim, states.POOLS, recorded))


def _leaves(recorded: RecordedAnswer) -> list[FieldRow]:
    evidence, rows = recorded.evidence, []
    chosen = [leaf for leaf in evidence.leaves if leaf.tokens]
    signals = dict(zip(chosen, leaf_signals(evidence, chosen), strict=True))
    for leaf, scored in zip(evidence.leaves, recorded.knowledge.fields or (), strict=True):
        pooled = _packed(LeafClaim(evidence, leaf_tokens=leaf.tokens), LEAF_POOLS, recorded)
        rows.append(FieldRow(**scored.model_dump(), signals=signals.get(leaf, {}), states=pooled))
    return rows


def _packed(claim: Claim, pools: Sequence[str], recorded: RecordedAnswer) -> PooledStates | None:
    pooled, origin = states.pooled(claim, pools), recorded.origin
    return PooledStates.pack(pooled, origin.depths, origin.default_depth) if pooled else None


def _graded_fields(question: Question, answer: Answer) -> list[FieldRow]:
    rows = answer.for_fitting.get("fields") or [FieldRow(**each) for each in answer.knowledge.get("fields") or ()]
    if rows and question.calls is not None:
        grades = grade_arguments(question.calls, answer.calls)
    elif rows and question.fields is not None:
        grades = grade_fields(question.fields, answer.text)
    else:
        return rows
    return [row.model_copy(update={"correct": grade_at(row.path, grades)}) for row in rows]


async def to_row(key: str, question: Question, language: Language, answer: Answer, grader: Grader) -> Row:
    """Its task is the one that scored it, unless its question asks for no claim."""
    knowledge = answer.knowledge
    scored_as = knowledge.get("task") if knowledge.get("task") != "chat" else None
    fields = {name: knowledge[name] for name in ("confidence", "calibrated", "reason", "release", "signals")}
    fields["traits"] = knowledge.get("traits", ())
    fields |= {"task": scored_as or question.task or "recall"} | answer.for_fitting
    fields["fields"] = _graded_fields(question, answer)
    # Gold calls cannot say whether a text is true.
    is_gradable = question.calls is None or fields["task"] == "fields"
    correct = question.correct
    if correct is None and is_gradable and knowledge["reason"] in VERDICT_REASONS:
        correct = await answer.grade(question, grader)
    return Row(
        key=key,
        question=question.question,
        answers=list(question.answers),
        set=question.set,
        language=language,
        answer=answer.text or "\n".join(map(call_text, answer.calls)),
        cut_off=answer.cut_off,
        correct=correct,
        knows=bool(knowledge["knows"]),
        echo=grader == BY_ALIAS and matches_alias(question.question, question.answers),
        **fields | ({"task": "chat"} if question.task == "chat" else {}),
    )

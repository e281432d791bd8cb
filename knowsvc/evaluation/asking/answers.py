"""What came back for one question, and the graded row that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self, get_args

from knowsvc.calibration.examples import PooledStates
from knowsvc.chat.draft import Draft, call_text
from knowsvc.chat.states import States
from knowsvc.core.recording import RecordedAnswer
from knowsvc.evaluation.grading import claim_grades, grade_refusal, matches_alias
from knowsvc.evaluation.grading.calls import grade_arguments
from knowsvc.evaluation.grading.fields import grade_at, grade_fields
from knowsvc.evaluation.grading.graders import BY_ALIAS, Grader
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import VERDICT_REASONS, ClaimRow, FieldRow, Row, may_pass
from knowsvc.protocol import SAMPLES, Abstention, Json, Language, Reason
from knowsvc.signals import offered, stated
from knowsvc.signals.base import Offer, read
from knowsvc.signals.meta import MetaPass
from knowsvc.signals.readout import POOL
from knowsvc.signals.states import all_pooled
from knowsvc.tasks import RECALL, is_chat, task_of

# Every source that needs no pass of its own, and every pass that may have been recorded.
_EVERYTHING = Abstention(mode="flag", check=True, samples=SAMPLES)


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
        """A recorded answer. Its signals are read anew, so that a fit has them all, whichever head served."""
        evidence, knowledge = recorded.evidence, recorded.knowledge
        draft, fields = evidence.draft, Json(task=evidence.task.name, meta_prompt=recorded.meta_prompt)
        fields["pass_failure"] = pass_failure(recorded)
        fields["reader"] = recorded.origin.reader
        fields["claims"] = claims = _claims(recorded)
        if claims:
            fields["signals"] = claims[0].signals | knowledge.signals
        if (meta := evidence.passes.get(MetaPass.name)) and meta.states is not None:
            fields["states"] = _packed({POOL: meta.states[0]}, recorded)
        if evidence.given_outline:
            fields |= {"traits": evidence.outline.traits, "kind": evidence.outline.kind}
        return cls(draft.answer, knowledge.model_dump(), draft.tool_calls, draft.cut_off, fields)

    @property
    def declines(self) -> bool:
        return self.knowledge.get("reason") == "model_declined"

    async def grade(self, question: Question, grader: Grader) -> bool | None:
        if self.declines and (question.answers or question.needs_judge):
            return grade_refusal(question, self.text)
        return await grader.grade(question, self.text, calls=self.calls, cut_off=self.cut_off)


def pass_failure(recorded: RecordedAnswer) -> str | None:
    """Why one of its passes failed, if that may go right another time."""
    for result in recorded.evidence.passes.values():
        if may_pass(result.failure):
            return result.failure
    return None


def _claims(recorded: RecordedAnswer) -> list[ClaimRow]:
    evidence, knowledge = recorded.evidence, recorded.knowledge
    if knowledge.reason == "tool_call":
        return []
    offer = Offer(
        _EVERYTHING,
        evidence.task.name,
        states_confidence=stated.SIGNAL in knowledge.signals,
        has_labels=bool(evidence.prompt.choices),
        has_passages=bool(evidence.layout.passages),
        reader=recorded.origin.reader,
    )
    sources, start = offered(offer), evidence.draft.start
    confidences: dict[object, float | None] = {leaf.path: leaf.confidence for leaf in knowledge.fields or ()}
    confidences |= {(sentence.start, sentence.end): sentence.confidence for sentence in knowledge.sentences or ()}
    rows = []
    for claim in evidence.claims:
        span = (start + claim.part.start, start + claim.part.end) if claim.part else None
        path = claim.leaf.path if claim.leaf else None
        row = ClaimRow(
            task=claim.task.key,
            span=span,
            path=path,
            is_answer=claim.is_answer,
            confidence=confidences.get(span or path),
            signals=read(sources, claim, evidence),
            states=_packed(all_pooled(claim, evidence), recorded),
        )
        rows.append(row)
    return rows


def _packed(pooled: dict[str, States], recorded: RecordedAnswer) -> PooledStates | None:
    return PooledStates.pack(pooled, recorded.origin.depths, recorded.origin.default_depth) if pooled else None


def _graded_fields(question: Question, answer: Answer) -> list[FieldRow]:
    rows = [FieldRow(**each) for each in answer.knowledge.get("fields") or ()]
    if rows and question.wrong_paths:
        grades = dict.fromkeys(question.wrong_paths, False)
    elif rows and question.calls is not None:
        grades = grade_arguments(question.calls, answer.calls)
    elif rows and question.fields is not None:
        grades = grade_fields(question.fields, answer.text)
    else:
        return rows
    return [row.model_copy(update={"correct": grade_at(row.path, grades)}) for row in rows]


async def to_row(key: str, question: Question, language: Language, answer: Answer, grader: Grader) -> Row:
    """Grade the answer. The row has the task that scored it, unless its question asks for no claim."""
    knowledge = answer.knowledge
    scored_as = None if is_chat(knowledge.get("task")) else knowledge.get("task")
    fields = {name: knowledge[name] for name in ("confidence", "calibrated", "reason", "release", "signals")}
    failures = [reason for reason in get_args(Reason) if reason in knowledge["signals"]]
    fields["pass_failure"] = next(filter(may_pass, failures), None)
    fields["traits"] = knowledge.get("traits", ())
    fields |= {"task": scored_as or question.task or RECALL.name} | answer.for_fitting
    fields["fields"] = _graded_fields(question, answer)
    # Gold calls cannot say whether a text is true.
    is_gradable = question.calls is None or task_of(fields["task"]).has_leaves
    correct = question.correct
    if correct is None and is_gradable and knowledge["reason"] in VERDICT_REASONS:
        correct = await answer.grade(question, grader)
    row = Row(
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
        **fields | ({"task": question.task} if is_chat(question.task) else {}),
    )
    by_path = {leaf.path: leaf.correct for leaf in row.fields}
    row.claims = claim_grades.graded(row.claims, question, row.main_task, row.correct, by_path)
    return row

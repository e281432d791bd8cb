"""Turn one question into a graded row, through the same route that applications use."""

import json
from dataclasses import asdict

from knowsvc.calibration.examples import PooledStates
from knowsvc.chat.draft import answer_of
from knowsvc.chat.prompts import with_suffix
from knowsvc.common.client import Client
from knowsvc.common.identity import digest
from knowsvc.core.recording import RecordedAnswer
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.agreement import Agreement, Overlap, beliefs
from knowsvc.evaluation.graders import BY_ALIAS, Grader
from knowsvc.evaluation.grading import matches_alias
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Belief, Row
from knowsvc.protocol import Json, Language
from knowsvc.signals.samples import SAMPLING
from knowsvc.text.refusals import declines

IDK_PROMPTS: dict[Language, str] = {
    "en": 'If you do not know the answer, say only "I don\'t know".',
    "es": 'Si no sabes la respuesta, di solo "No lo sé".',
    "zh": "如果你不知道答案，请只说“我不知道”。",
    "ko": '답을 모르면 "모르겠습니다"라고만 답하세요.',
}


def question_key(question: Question) -> str:
    """The same in every run on this row, however it is asked."""
    parts: list[object] = [question.question, question.messages, question.context, question.answers, question.language]
    parts += [question.response, question.correct]
    # Rows without these keep the keys that earlier reports gave them, so that they still pair.
    structure = [question.choices, question.fields, question.response_format, question.tools, question.calls]
    return digest(json.dumps(parts + structure if any(structure) else parts))


class Asker:
    def __init__(self, client: Client, plan: Plan, grader: Grader, agreement: Agreement | None = None) -> None:
        self._agreement = agreement or Overlap()
        self._plan = plan
        self._grader = grader
        self._client = client

    async def probe(self) -> Json:
        """The facts of a run: who will answer, and how they are asked."""
        request = self._request(Question("Hello"), {"mode": "off"})
        reply = await self._client.complete(request | {"max_tokens": 1})
        model = {"model": reply["model"], "model_key": (await self._client.ready())["model_key"]}
        judges = {"grader": self._grader.name, "agreement": self._agreement.name if self._plan.belief_samples else None}
        return {**model, **asdict(self._plan), "release": reply["system_fingerprint"], **judges}

    async def ask(self, question: Question, key: str, release: str) -> Row:
        language, messages = self._plan.language_for(question), self._plan.messages(question)
        options = {"samples": self._plan.samples, "language": language, "sentences": bool(self._plan.belief_samples)}
        request = self._request(question, {"mode": "flag", **options})
        state, choice = None, {}
        try:
            if question.response is None and self._plan.states:
                recorded = RecordedAnswer.from_wire(await self._client.record(request))
                draft, knowledge = recorded.evidence.draft, recorded.knowledge.model_dump()
                if draft.states is None:
                    raise KnowsvcError(
                        "--probe needs a server with --hidden-states. This one's log says why it has none"
                    )
                answer, state = draft.answer, PooledStates.pack({"all": draft.states.mean(axis=0)}, recorded.depths)
            elif question.response is None:
                choice = (await self._client.complete(request))["choices"][0]
                answer, knowledge = answer_of(choice["message"]["content"] or ""), choice["knowledge"]
            else:
                answer, knowledge = (
                    question.response,
                    (await self._client.score(request, question.response))["knowledge"],
                )
            controls = await self._idk(question, messages, language) if self._plan.idk else {}
            if self._plan.belief_samples:
                controls["beliefs"] = await self._beliefs(question, knowledge["sentences"])
        except KnowsvcError as error:
            if error.code != "context_length_exceeded":
                raise KnowsvcError(f"{error} (while asking {question.question[:60]!r})", code=error.code) from error
            answer, controls = question.response or "", {}
            knowledge = {"confidence": None, "knows": False, "calibrated": False, "signals": {}}
            knowledge |= {"reason": "prompt_too_long", "release": release}
        return Row(
            key=key,
            question=question.question,
            answers=list(question.answers),
            set=question.set,
            language=language,
            task=question.task or "recall",
            answer=answer,
            cut_off=choice.get("finish_reason") == "length",
            correct=await self._grade(question, answer, choice) if question.correct is None else question.correct,
            knows=bool(knowledge["knows"]),
            echo=self._grader == BY_ALIAS and matches_alias(question.question, question.answers),
            **{name: knowledge[name] for name in ("confidence", "calibrated", "reason", "release", "signals")},
            states=state,
            **controls,
        )

    async def sample(self, question: Question) -> list[tuple[str, bool]]:
        """Other answers that the model might have given, and whether each was cut off."""
        messages = self._plan.messages(question)
        drawing = SAMPLING | {"n": self._plan.belief_samples, "seed": _seed(messages) + 1}
        choices = (await self._client.complete(self._request(question, {"mode": "off"}) | drawing))["choices"]
        return [(answer_of(each["message"]["content"] or ""), each["finish_reason"] == "length") for each in choices]

    async def _beliefs(self, question: Question, sentences: list[Json]) -> list[Belief]:
        if not (scored := [each for each in sentences if each["confidence"] is not None]):
            return []
        samples = [text for text, _ in await self.sample(question)]
        found = await beliefs(self._agreement, question.question, [(each["text"], samples) for each in scored])
        return [Belief(stated=each["confidence"], belief=belief) for each, belief in zip(scored, found, strict=True)]

    async def _idk(self, question: Question, messages: list[Json], language: Language) -> Json:
        request = self._request(question, {"mode": "off"})
        request["messages"] = [*messages[:-1], with_suffix(messages[-1], IDK_PROMPTS[language])]
        choice = (await self._client.complete(request))["choices"][0]
        answer = answer_of(choice["message"]["content"] or "")
        correct = await self._grade(question, answer, choice)
        return {"idk_answer": answer, "idk_declined": declines(answer), "idk_correct": correct}

    async def _grade(self, question: Question, answer: str, choice: Json) -> bool | None:
        calls = choice.get("message", {}).get("tool_calls") or ()
        return await self._grader.grade(question, answer, calls=calls, cut_off=choice.get("finish_reason") == "length")

    def _request(self, question: Question, options: Json) -> Json:
        request: Json = self._plan.request(question) | {"temperature": self._plan.temperature}
        if self._plan.temperature:
            request["seed"] = _seed(request["messages"])
        abstention = {**options, "synthetic": True, "release": self._plan.release}
        return request | {"abstention": abstention}


def _seed(messages: list[Json]) -> int:
    return int(digest(json.dumps(messages))[:8], 16)

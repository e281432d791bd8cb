"""Turn one question into a graded row, through the same route that applications use."""

import json
from dataclasses import asdict
from pathlib import Path

from knowsvc.chat.draft import Draft
from knowsvc.chat.prompts import with_suffix
from knowsvc.common.client import Client
from knowsvc.common.identity import digest
from knowsvc.core.recording import RecordedAnswer
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.asking.agreement import Agreement, Overlap, beliefs
from knowsvc.evaluation.asking.answers import Answer, pass_failure, to_row
from knowsvc.evaluation.asking.recording import Recording
from knowsvc.evaluation.grading.graders import Grader
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.rows import TOO_LONG, Belief, Row, may_pass, split_key
from knowsvc.protocol import Json, Language
from knowsvc.signals.samples import SAMPLING
from knowsvc.tasks import is_chat

IDK_PROMPTS: dict[Language, str] = {
    "en": 'If you do not know the answer, say only "I don\'t know".',
    "es": 'Si no sabes la respuesta, di solo "No lo sé".',
    "zh": "如果你不知道答案，请只说“我不知道”。",
    "ko": '답을 모르면 "모르겠습니다"라고만 답하세요.',
}
_RECORDED_FACTS = ("model", "model_key", "release", "max_tokens", "temperature", "instruction", "language", "samples")


def question_key(question: Question) -> str:
    """A key for the question that is the same in every run, however it is asked."""
    parts: list[object] = [question.question, question.messages, question.context, question.answers, question.language]
    parts += [question.response, question.correct]
    # Rows without these keep the keys that earlier reports gave them, so that they still pair.
    structure: list[object] = [
        question.choices,
        question.fields,
        question.response_format,
        question.tools,
        question.calls,
    ]
    structure += filter(None, [question.tool_choice, question.structured_outputs])
    if question.documents or question.chat_template_kwargs:
        structure += [question.documents, question.chat_template_kwargs]
    return digest(json.dumps(parts + structure if any(structure) else parts))


class Asker:
    """A way to ask questions of one client under one plan, and to grade the answers."""

    def __init__(
        self, client: Client, plan: Plan, grader: Grader, agreement: Agreement | None = None, record: Path | None = None
    ) -> None:
        """With `record`, each answer is kept in the recording in that folder, and asked again only if it failed."""
        self.records_to = record
        self.recording: Recording | None = None
        self._agreement = agreement or Overlap()
        self._plan = plan
        self._grader = grader
        self._client = client

    async def facts(self) -> Json:
        """The facts of a run: who will answer, and how they are asked."""
        request = self._request(Question("Hello"), {"mode": "off"})
        reply = await self._client.complete(request | {"max_tokens": 1})
        model = {"model": reply["model"], "model_key": (await self._client.ready())["model_key"]}
        judges = {"grader": self._grader.name, "agreement": self._agreement.name if self._plan.belief_samples else None}
        facts = {**model, **asdict(self._plan), "release": reply["system_fingerprint"]}
        if self.records_to:
            self.recording = Recording.resume(self.records_to, {name: facts[name] for name in _RECORDED_FACTS})
        return facts | judges

    async def ask(self, question: Question, key: str, release: str) -> Row:
        language = self._plan.language_for(question)
        options: Json = {
            "mode": "flag",
            "samples": self._plan.samples,
            "language": language,
            "sentences": bool(self._plan.belief_samples),
            # With tools on offer, the reply decides whether it has fields.
            "task": None if question.tools or is_chat(question.task) else question.task,
            "check": self._plan.check or None,
            "calls": "judge" if question.tools else None,
        }
        controls: Json = {}
        try:
            request = self._request(question, options)
            if "seed" in request:  # A question that a file repeats gets another sample each time.
                request["seed"] += split_key(key)[1]
            answer = await self._answer(question, key, request)
            if self._plan.idk:
                controls |= await self._idk(question, language)
            if self._plan.belief_samples:
                controls["beliefs"] = await self._beliefs(question, answer.knowledge["sentences"])
        except KnowsvcError as error:
            if error.code != "context_length_exceeded":
                raise KnowsvcError(f"{error} (while asking {question.question[:60]!r})", code=error.code) from error
            knowledge: Json = {"confidence": None, "knows": False, "calibrated": False, "signals": {}}
            answer = Answer(question.response or "", knowledge | {"reason": TOO_LONG, "release": release})
        return (await to_row(key, question, language, answer, self._grader)).model_copy(update=controls)

    async def _answer(self, question: Question, key: str, request: Json) -> Answer:
        if self.recording and key in self.recording.questions:
            earlier = self.recording[key]
            if not (may_pass(earlier.knowledge.reason) or pass_failure(earlier)):
                return Answer.recorded(earlier)
        if self._plan.states:
            logged = {} if question.response is None else {"response": question.response}
            recorded = RecordedAnswer.from_wire(await self._client.record(request | logged))
            if self.recording:
                self.recording.add(key, question, recorded)
            return Answer.recorded(recorded)
        if question.response is None:
            return Answer.of((await self._client.complete(request))["choices"][0])
        return Answer(question.response, (await self._client.score(request, question.response))["knowledge"])

    async def sample(self, question: Question) -> list[tuple[str, bool]]:
        """Other answers that the model might have given, and whether each was cut off."""
        messages = self._plan.messages(question)
        drawing = SAMPLING | {"n": self._plan.belief_samples, "seed": _seed(messages) + 1}
        choices = (await self._client.complete(self._request(question, {"mode": "off"}) | drawing))["choices"]
        return [(draft.answer, draft.cut_off) for draft in map(Draft.of, choices)]

    async def _beliefs(self, question: Question, sentences: list[Json]) -> list[Belief]:
        if not (scored := [each for each in sentences if each["confidence"] is not None]):
            return []
        samples = [text for text, _ in await self.sample(question)]
        found = await beliefs(self._agreement, question.question, [(each["text"], samples) for each in scored])
        return [Belief(stated=each["confidence"], belief=belief) for each, belief in zip(scored, found, strict=True)]

    async def _idk(self, question: Question, language: Language) -> Json:
        request = self._request(question, {"mode": "flag", "meta": False, "check": False})
        *earlier, last = request["messages"]
        request["messages"] = [*earlier, with_suffix(last, IDK_PROMPTS[language])]
        answer = Answer.of((await self._client.complete(request))["choices"][0])
        correct = await answer.grade(question, self._grader)
        return {"idk_answer": answer.text, "idk_declined": answer.declines, "idk_correct": correct}

    def _request(self, question: Question, options: Json) -> Json:
        request: Json = self._plan.request(question) | {"temperature": self._plan.temperature}
        if self._plan.temperature:
            request["seed"] = _seed(request["messages"])
        abstention = {**options, "synthetic": True, "release": self._plan.release}
        return request | {"abstention": abstention}


def _seed(messages: list[Json]) -> int:
    return int(digest(json.dumps(messages))[:8], 16)

"""Run one request, and keep all that the model showed. Any later signal can then be read without the model."""

import base64
import dataclasses
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import BaseModel, TypeAdapter
from safetensors.numpy import load, save

from knowsvc.calibration.policy import Policy
from knowsvc.chat.draft import Draft, token_text
from knowsvc.chat.states import RAW
from knowsvc.claims.outline import Outline
from knowsvc.common.identity import ModelIdentity
from knowsvc.core import verdicts
from knowsvc.core.events import Request
from knowsvc.core.passes import Passes
from knowsvc.core.prepared import Preparer
from knowsvc.protocol import Json, Knowledge
from knowsvc.releases.loaded import LoadedRelease
from knowsvc.signals.base import Evidence, PassResult
from knowsvc.tasks import Layout, Prompt, task_of
from knowsvc.text.marks import Stated

_ANSWER = "answer"
_DRAFT_FIELDS = (
    "content",
    "entries",
    "calls",
    "has_reasoning",
    "starts_in_reasoning",
    "may_close_thought",
    "cut_off",
    "prompt_truncated",
)
_STATED: TypeAdapter[Stated | None] = TypeAdapter(Stated | None)
_OUTLINE: TypeAdapter[Outline | None] = TypeAdapter(Outline | None)
_LAYOUT = TypeAdapter(Layout)
_LARGEST = float(np.finfo(np.float16).max)


class Origin(BaseModel):
    """The weights that gave a recorded answer, and where their states were read."""

    model: ModelIdentity
    # What the release changes in the model.
    changes: str
    # Empty where the engine gives no states.
    depths: tuple[int, ...]
    default_depth: int
    # The reader that read its claims, if one did.
    reader: str | None = None


@dataclass(frozen=True)
class RecordedAnswer:
    """The evidence on one answer, with the states themselves, and the verdict that the server gave it."""

    evidence: Evidence
    knowledge: Knowledge
    origin: Origin
    meta_prompt: str

    def dump(self) -> tuple[Json, bytes]:
        """Everything but the states as JSON, and those as safetensors."""
        draft, passes = self.evidence.draft, self.evidence.passes
        states = {_ANSWER: draft.states} | {name: result.states for name, result in passes.items()}
        halves = {
            name: each.clip(-_LARGEST, _LARGEST).astype("<f2") for name, each in states.items() if each is not None
        }
        fields = {name: getattr(draft, name) for name in _DRAFT_FIELDS}
        return {
            "prompt": {each.name: getattr(self.evidence.prompt, each.name) for each in dataclasses.fields(Prompt)},
            "layout": _LAYOUT.dump_python(self.evidence.layout, mode="json"),
            "task": self.evidence.task.name,
            "outline": _OUTLINE.dump_python(self.evidence.given_outline, mode="json"),
            "meta_prompt": self.meta_prompt,
            "draft": fields | {"entries": list(map(_lean, draft.entries)), "stated": draft.stated},
            "passes": {name: {"value": each.value, "failure": each.failure} for name, each in passes.items()},
            "knowledge": self.knowledge.model_dump(),
            "origin": self.origin.model_dump(),
        }, save(halves)

    @classmethod
    def load(cls, fields: Json, tensors: bytes) -> Self:
        states = {name: each.astype(np.float32) for name, each in load(tensors).items()}
        stated = _STATED.validate_python(fields["draft"]["stated"])
        draft = Draft(**fields["draft"] | {"stated": stated}, states=states.get(_ANSWER))
        passes = {name: PassResult(**each, states=states.get(name)) for name, each in fields["passes"].items()}
        outline = _OUTLINE.validate_python(fields.get("outline"))
        prompt = Prompt(**fields["prompt"])
        task = task_of(fields["task"], has_labels=bool(prompt.choices))
        # Format 1 has no layouts.
        layout = _LAYOUT.validate_python(fields.get("layout") or {"task": task.name})
        evidence = Evidence(prompt, layout, task, draft, passes, outline)
        return cls(
            evidence, Knowledge.model_validate(fields["knowledge"]), Origin(**fields["origin"]), fields["meta_prompt"]
        )

    def to_wire(self) -> Json:
        fields, tensors = self.dump()
        return fields | {"states": base64.b64encode(tensors).decode()}

    @classmethod
    def from_wire(cls, body: Json) -> Self:
        return cls.load(body, base64.b64decode(body["states"]))


async def record(preparer: Preparer, request: Request, release: LoadedRelease) -> RecordedAnswer:
    """The first choice of a request that does not stream. Nothing is withheld, filed or counted."""
    serving = prepared = await preparer.prepare(request, release)
    if serving.policy.by_word_rules:  # A fit needs the evidence that new calibrations go by.
        prepared = await preparer.prepare(request, replace(release, calibration=None, probes=None))
    direct, meta = (engine.with_readout(RAW) for engine in (prepared.direct_engine, prepared.meta_engine))
    async with aclosing(Passes(replace(prepared, direct_engine=direct, meta_engine=meta, is_recorded=True))) as passes:
        await passes.start_direct()
        passes.start_others()
        draft = passes.direct.new_draft()
        async for chunk in passes.direct.chunks():
            assert isinstance(chunk, dict)
            for choice in chunk["choices"][:1]:
                draft.add(choice)
        evidence = replace(await passes.evidence(draft), probes=None)
    policy, model = serving.policy, prepared.engine.model
    origin = Origin(
        model=model.identity,
        changes=release.model_key,
        depths=model.state_depths,
        default_depth=model.default_depth,
        reader=prepared.encoders.reader,
    )
    return RecordedAnswer(
        evidence, prepared.in_callers_text(judged(evidence, policy, origin)), origin, prepared.meta_prompt
    )


def judged(evidence: Evidence, policy: Policy, origin: Origin) -> Knowledge:
    """The verdict on evidence that has the states themselves."""
    policy = policy.of(evidence.prompt, evidence.draft)
    if policy.by_word_rules:
        evidence = replace(evidence, task=policy.offer.main_task)
        if "check" not in evidence.passes:
            options = policy.options.model_copy(update={"check": False})
            policy = replace(policy, offer=policy.offer._replace(options=options))
    elif not policy.is_structured and policy.options.decide == "after":  # A fit needs each claim's confidence.
        policy = replace(
            policy, offer=policy.offer._replace(options=policy.options.model_copy(update={"sentences": True}))
        )
    return verdicts.judge(evidence.read_out(policy.probes, origin.depths) if policy.probes else evidence, policy)


def _lean(entry: Json) -> Json:
    lean = {"token": token_text(entry), "logprob": entry.get("logprob")}
    return lean | {"top_logprobs": list(map(_lean, top))} if (top := entry.get("top_logprobs")) else lean

"""What knowsvc adds to OpenAI's chat API: `abstention` on the request, and `knowledge` on each choice."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from knowsvc.errors import RequestError

Json = dict[str, Any]
Mode = Literal["flag", "abstain", "trim", "review", "hedge", "off"]
Language = Literal["en", "es", "zh", "ko"]
TaskName = Literal["recall", "grounded", "choice", "reasoning", "fields", "chat"]
PartKind = Literal["claim", "no_claim", "declines"]
Problem = Literal["contradicted", "unsupported", "uncertain"]
Action = Literal["answered", "abstained", "trimmed", "sent_to_review", "hedged", "reused"]
Reason = Literal[
    "empty_answer",
    "incomplete",
    "logprobs_unavailable",
    "malformed_confidence",
    "meta_pass_failed",
    "meta_prompt_too_long",
    "model_declined",
    "no_claim",
    "prompt_truncated",
    "reader_failed",
    "risk_not_certified",
    "samples_failed",
    "too_many_fields",
    "tool_call",
]
Probability = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]

SAMPLES = 4
DEFAULT_PROFILE = "default"
DEFAULT_OMISSION = "[…]"
WITHHOLDING_MODES = ("abstain", "trim", "review")
_FOR_VERDICTS = (
    "min_confidence",
    "max_risk",
    "message",
    "decide",
    "sentences",
    "samples",
    "language",
    "task",
    "check",
    "calls",
)

_TEXTLESS = (
    "knows",
    "confidence",
    "calibrated",
    "calibration",
    "threshold",
    "action",
    "removed",
    "reason",
    "review_id",
    "release",
    "task",
    "profile",
    "traits",
    "signals",
)


class Abstention(BaseModel):
    """What to do with an answer that the model may not know. An option left out takes the server's setting."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    mode: Mode | None = None
    min_confidence: Probability | None = None
    max_risk: Annotated[float, Field(gt=0, lt=1)] | None = None
    message: Annotated[str, Field(min_length=1)] | None = None
    omission: str = DEFAULT_OMISSION
    decide: Literal["after", "early"] = "after"
    sentences: bool = False
    samples: int = 0
    phrasing: str = "default"
    language: Language | None = None
    audit: bool = True
    synthetic: bool = False
    release: str | None = None
    task: TaskName | None = None
    meta: bool = True
    check: bool | None = None
    calls: Literal["deliver", "judge"] = "deliver"
    profile: str | None = None

    @field_validator("samples")
    @classmethod
    def _calibrated_count(cls, samples: int) -> int:
        if samples not in (0, SAMPLES):
            raise ValueError(f"must be 0 or {SAMPLES}")
        return samples

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.min_confidence is not None and self.max_risk is not None:
            raise _refusal("max_risk", "cannot be combined with min_confidence: give one threshold")
        for name in ("samples", "sentences", "check"):
            if self.decide == "early" and getattr(self, name):
                raise _refusal(name, "cannot be combined with decide 'early', which uses the meta pass alone")
        if self.decide == "early" and self.calls == "judge":
            raise _refusal("calls", "cannot be 'judge' with decide 'early', which uses the meta pass alone")
        if self.decide == "early" and not self.meta:
            raise _refusal("meta", "cannot be false with decide 'early', which uses the meta pass alone")
        if self.decide == "early" and self.mode in ("trim", "review", "hedge"):
            raise _refusal("decide", f"cannot be 'early' in mode {self.mode!r}, which needs the draft")
        if self.mode in ("flag", "hedge") and self.message is not None:
            raise _refusal("message", f"has no effect in mode {self.mode!r}, which withholds nothing")
        if self.mode not in ("hedge", None) and self.phrasing != "default":
            raise _refusal("phrasing", f"has no effect in mode {self.mode!r}: it is for mode 'hedge'")
        if self.mode not in ("trim", None) and self.omission != DEFAULT_OMISSION:
            raise _refusal("omission", f"has no effect in mode {self.mode!r}: it is for mode 'trim'")
        if self.mode == "trim" and self.max_risk is not None:
            raise _refusal("max_risk", "bounds whole replies, so it cannot be used in mode 'trim': give min_confidence")
        if self.mode == "off":
            for name in _FOR_VERDICTS:
                if getattr(self, name) != type(self).model_fields[name].default:
                    raise _refusal(name, "has no effect in mode 'off', which gives no verdict")
        return self

    @classmethod
    def parse(cls, value: object, default_mode: Mode) -> Self:
        """Read a request's `abstention` field, short forms included. The result always has a mode."""
        if value is None or isinstance(value, bool):
            value = {} if value is None else {"mode": "abstain" if value else "flag"}
        if not isinstance(value, dict):
            raise RequestError("abstention must be an object, true, false or null", param="abstention")
        options = {key: item for key, item in value.items() if item is not None or key not in cls.model_fields}
        options.setdefault("mode", default_mode)
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise invalid(error, "abstention") from None


class Support(BaseModel):
    """The span of a passage that best supports a sentence: `text[start:end]` of one message, or of one document."""

    model_config = ConfigDict(frozen=True)

    message: int | None = Field(default=None, exclude_if=lambda index: index is None)
    document: int | None = Field(default=None, exclude_if=lambda index: index is None)
    start: int
    end: int


class Sentence(BaseModel):
    """`content[start:end]`, counted in Unicode code points. A claim has the probability that it is right."""

    model_config = ConfigDict(frozen=True)

    text: str
    start: int
    end: int
    kind: PartKind = "claim"
    # Only a claim has one.
    confidence: float | None
    support: Support | None = None
    # Why it is below the threshold, if it is.
    problem: Problem | None = None


class JsonField(BaseModel):
    """One leaf of a JSON answer or of a judged call, by its JSON Pointer, with the probability that it is right."""

    model_config = ConfigDict(frozen=True)

    path: str
    confidence: float | None
    support: Support | None = None
    problem: Problem | None = None


class Option(BaseModel):
    """One option of a classification, with the probability that the model gave it. That is not calibrated."""

    model_config = ConfigDict(frozen=True)

    label: str
    probability: float


class Knowledge(BaseModel):
    """The verdict on one answer. `confidence` is the probability that the answer is right, as its `task` means that."""

    model_config = ConfigDict(frozen=True)

    knows: bool | None
    confidence: float | None
    calibrated: bool
    calibration: Literal["shipped", "own"] | None
    threshold: float | None
    action: Action
    # In mode `trim`, how many claims were left out.
    removed: int | None = Field(default=None, exclude_if=lambda removed: removed is None)
    reason: Reason | None
    review_id: str | None = None
    release: str
    task: TaskName | None = None
    profile: str = DEFAULT_PROFILE
    # What sort of reply it is, which decides `calibrated`.
    traits: tuple[str, ...] = Field(default=(), exclude_if=lambda traits: not traits)
    signals: dict[str, float]
    sentences: list[Sentence] | None = Field(default=None, exclude_if=lambda sentences: sentences is None)
    fields: list[JsonField] | None = Field(default=None, exclude_if=lambda fields: fields is None)
    options: list[Option] | None = Field(default=None, exclude_if=lambda options: options is None)

    def without_text(self) -> "Knowledge":
        """The verdict as it may be stored and logged: only the fields that say nothing of the answer's words."""
        return Knowledge.model_construct(**{name: getattr(self, name) for name in _TEXTLESS})

    def withheld(self) -> "Knowledge":
        """The verdict as it leaves with a withheld answer. Each list of parts that it had is empty."""
        emptied: Json = {name: [] for name, value in self if isinstance(value, list)}
        return self.without_text().model_copy(update=emptied)


def invalid(error: ValidationError, *parents: str) -> RequestError:
    """The first of pydantic's complaints, naming its field."""
    first = error.errors(include_input=False)[0]
    return invalid_field((*parents, *first["loc"]), first)


def invalid_field(location: Sequence[str | int], complaint: Mapping[str, Any]) -> RequestError:
    field = ".".join(map(str, location)) or None
    cause = "unknown field" if complaint["type"] == "extra_forbidden" else complaint["msg"]
    return RequestError(f"{field or 'The body'}: {cause.removeprefix('Value error, ')}", param=field)


def _refusal(option: str, cause: str) -> RequestError:
    return RequestError(f"abstention.{option} {cause}", param=f"abstention.{option}")

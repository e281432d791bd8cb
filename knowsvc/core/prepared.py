"""Everything about a request that is settled before the model runs, so that no swap can change it midway."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from knowsvc.calibration.heads import Calibration, signals_key
from knowsvc.chat.escaping import Escaper
from knowsvc.chat.request import ChatRequest
from knowsvc.core.events import Request
from knowsvc.core.outlining import Outliner, outliner
from knowsvc.core.policy import Policy
from knowsvc.engines.base import Engine
from knowsvc.errors import RequestError
from knowsvc.hedging.phrasing import Phrasing, Phrasings
from knowsvc.protocol import Knowledge, Sentence, TaskName
from knowsvc.releases.loaded import LoadedRelease
from knowsvc.settings import Settings
from knowsvc.signals.base import Offer
from knowsvc.signals.readout import MetaReadout
from knowsvc.tasks import Prompt, detect
from knowsvc.text import marks

# Escape the mark, or a question could dictate the confidence that the model states.
_MARK_ESCAPER = Escaper([marks.OPENING])


@dataclass(frozen=True)
class PreparedRequest:
    """A request with its policy, and the engines that will run its passes."""

    # The request as the model sees it.
    chat: ChatRequest
    # The request as the caller wrote it, for the tasks to read.
    prompt: Prompt
    policy: Policy
    meta_prompt: str
    phrasing: Phrasing
    # The engine with no adapter, and as the release changes it for each pass.
    engine: Engine
    direct_engine: Engine
    meta_engine: Engine
    meta_readout: MetaReadout | None
    # The model writes a confidence after each sentence.
    marked: bool
    # What gave the signals, where a calibration could be fitted on them.
    signals_key: str | None
    escaper: Escaper
    outliner: Outliner
    logged_reply: str | None

    @property
    def model_name(self) -> str:
        return self.chat.model or self.engine.model.names[0]

    def hedges(self, knowledge: Knowledge) -> bool:
        claims = knowledge.reason not in ("tool_call", "empty_answer", "model_declined", "no_claim")
        is_prose = self.chat.is_free_text and knowledge.task != "fields"
        return self.policy.options.mode == "hedge" and claims and is_prose

    def in_callers_text(self, knowledge: Knowledge) -> Knowledge:
        """The verdict with its offsets into the text as it was sent, and not as it was escaped."""
        if self.logged_reply is None or not knowledge.sentences:
            return knowledge
        moved = functools.partial(_moved, self.logged_reply, self.escaper.offsets_in(self.logged_reply))
        return knowledge.model_copy(update={"sentences": list(map(moved, knowledge.sentences))})


class Preparer:
    """What a server needs to prepare requests: its engine, its phrasings and its default threshold."""

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine = engine
        self._default_threshold = settings.min_confidence
        self._phrasings = Phrasings(settings.phrasings)
        self.outliner = outliner(settings.encoder)
        self._escaper = Escaper(engine.model.special_tokens)

    def prepare(self, request: Request, release: LoadedRelease) -> PreparedRequest:
        model, phrasing = self._engine.model, self._phrasings[request.options.phrasing]
        body = self._escaper.request(request.chat.body)
        chat = ChatRequest(_MARK_ESCAPER.request(body) if release.states_confidence else body)
        # Any other name that the engine accepts is an adapter that knowsvc knows nothing about.
        is_ours = chat.model is None or chat.model in model.names
        marked, prompt = release.states_confidence and is_ours, Prompt.of(request.chat)
        task = _task_of(request, prompt)
        offer = Offer(request.options, task, False, marked and chat.is_free_text, bool(prompt.choices))
        if model.no_meta:
            if request.options.decide == "early":
                raise RequestError(f"Deciding early needs the meta pass. {model.no_meta}", param="abstention.decide")
            offer = offer._replace(answers_at_once=False)
        # Under a grammar the logprobs come after its mask, where what was fitted on free text does not hold.
        calibrates = is_ours and (chat.is_free_text or offer.is_structured)
        calibration = release.calibration if calibrates else None
        probes = release.probes if calibration and _reads_states(request, calibration) else None
        offer = offer._replace(has_states=probes is not None)
        choose = functools.partial(
            Policy.choose, release=release.id, calibration=calibration, default_threshold=self._default_threshold
        )
        policy = choose(offer, probes=probes)
        if request.options.calls == "judge" and chat.offers_tools:
            policy = replace(policy, for_calls=choose(offer._replace(task="fields"), probes=probes))
        meta_prompt, readout = release.meta_prompt(policy.language), release.meta_readout if is_ours else None
        return PreparedRequest(
            chat,
            prompt,
            policy,
            meta_prompt,
            phrasing,
            self._engine,
            release.direct_engine(self._engine).with_readout(probes.readout if probes else None),
            release.meta_engine(self._engine).with_readout(readout.readout if readout else None),
            readout,
            marked,
            signals_key(model.identity.key, release.model_key, meta_prompt) if calibrates else None,
            self._escaper,
            self.outliner,
            request.logged_reply,
        )


def _task_of(request: Request, prompt: Prompt) -> TaskName:
    """The task that scores the reply. Whether it is `chat` instead is settled once there is a reply."""
    if request.options.task not in (None, "chat"):
        return request.options.task
    if request.options.mode == "off":
        return "recall"
    return detect(prompt).name


def _reads_states(request: Request, calibration: Calibration) -> bool:
    """A probe of format 1 was never used on a logged reply, and its risk bound does not cover one."""
    options, is_logged = request.options, request.logged_reply is not None
    wanted = options.mode != "off" and options.decide == "after" and not (is_logged and calibration.format == 1)
    return wanted and not request.chat.body.get("use_beam_search")


def _moved(text: str, offset: Callable[[int], int], sentence: Sentence) -> Sentence:
    start, end = offset(sentence.start), offset(sentence.end)
    return sentence.model_copy(update={"text": text[start:end], "start": start, "end": end})

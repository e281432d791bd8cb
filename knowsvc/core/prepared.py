"""Everything about a request that is settled before the model runs, so that no swap can change it midway."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from knowsvc.calibration import prior
from knowsvc.calibration.heads import Calibration, signals_key
from knowsvc.calibration.policy import Policy
from knowsvc.chat.escaping import Escaper
from knowsvc.chat.request import ChatRequest
from knowsvc.common.threads import off_the_loop, size_of
from knowsvc.core import stored_rules
from knowsvc.core.events import Request
from knowsvc.core.laying_out import KnownBlocks, laid_out
from knowsvc.engines.base import Engine
from knowsvc.engines.encoders import Encoders, OpenEncoders
from knowsvc.engines.loaded_encoders import LoadedEncoders
from knowsvc.engines.reader_adapter import adapted
from knowsvc.errors import RequestError
from knowsvc.hedging.phrasing import Phrasing, Phrasings
from knowsvc.protocol import Knowledge, Sentence
from knowsvc.releases.loaded import LoadedRelease
from knowsvc.settings import Settings
from knowsvc.signals.base import Offer
from knowsvc.signals.readout import MetaReadout
from knowsvc.tasks import FIELDS, RECALL, Layout, Prompt, is_chat
from knowsvc.text import marks

# Escape the mark, or a question could dictate the confidence that the model states.
_MARK_ESCAPER = Escaper([marks.OPENING])


@dataclass(frozen=True)
class PreparedRequest:
    """A request with its policy, and the engines that will run its passes."""

    # The request as the model sees it.
    chat: ChatRequest
    # The request as the caller wrote it, and what it asks.
    prompt: Prompt
    layout: Layout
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
    encoders: Encoders
    logged_reply: str | None
    # All that the model shows is kept, for a recording.
    is_recorded: bool = False

    @property
    def model_name(self) -> str:
        return self.chat.model or self.engine.model.names[0]

    @property
    def has_claims_in_prose(self) -> bool:
        """Whether each sentence gets a confidence that a threshold can cut by. The word rules fitted whole replies."""
        policy = self.policy
        is_prose = self.chat.is_free_text and not policy.is_structured
        return is_prose and not policy.by_word_rules and not is_chat(policy.options.task)

    @property
    def has_standalone_claims(self) -> bool:
        """Whether a sentence can be judged before the rest is there. A result, or stated confidences, come last."""
        return self.has_claims_in_prose and not (self.policy.offer.main_task.has_result or self.marked)

    def hedges(self, knowledge: Knowledge) -> bool:
        claims = knowledge.reason not in ("tool_call", "empty_answer", "model_declined", "no_claim")
        is_prose = self.chat.is_free_text and knowledge.fields is None
        return self.policy.options.mode == "hedge" and claims and is_prose

    def in_callers_text(self, knowledge: Knowledge) -> Knowledge:
        """The verdict with its offsets into the text as it was sent, and not as it was escaped."""
        if self.logged_reply is None or not knowledge.sentences:
            return knowledge
        moved = functools.partial(_moved, self.logged_reply, self.escaper.offsets_in(self.logged_reply))
        return knowledge.model_copy(update={"sentences": list(map(moved, knowledge.sentences))})


class Preparer:
    """What a server needs to prepare requests: its engine, its encoders, its phrasings and its default threshold."""

    def __init__(self, engine: Engine, settings: Settings, open_encoders: OpenEncoders = LoadedEncoders) -> None:
        self._open_encoders = open_encoders
        self._engine = engine
        self._settings = settings
        self._known_blocks = KnownBlocks()
        self._phrasings = Phrasings(settings.phrasings)
        self._escaper = Escaper(engine.model.special_tokens)

    def encoders(self, calibration: Calibration | None) -> Encoders:
        return encoders_for(self._settings, calibration, self._open_encoders)

    async def prepare(self, request: Request, release: LoadedRelease) -> PreparedRequest:
        size, prompt = size_of(request.chat.body), Prompt.of(request.chat)
        calibration = self._calibration(request, release)
        named = None if is_chat(request.options.task) else request.options.task
        if request.options.mode == "off":
            layout = Layout(RECALL.name)
        elif calibration and calibration.needs_word_rules:
            prompt, layout = await off_the_loop(size, stored_rules.load().laid_out, prompt, named)
        else:
            layout = await laid_out(prompt, named, self.encoders(calibration), self._known_blocks)
        return await off_the_loop(size, self._prepared, request, release, prompt, layout)

    def _is_ours(self, chat: ChatRequest) -> bool:
        """Any other name that the engine accepts is an adapter that knowsvc knows nothing about."""
        return chat.model is None or chat.model in self._engine.model.names

    def _can_be_calibrated(self, request: Request) -> bool:
        """Under a grammar the logprobs come after its mask, where what was fitted on free text does not hold."""
        chat, named = request.chat, request.options.task
        if named is None or is_chat(named):
            is_structured = chat.json_schema is not None or bool(chat.grammar_choices)
        else:
            is_structured = Offer(request.options, named, has_labels=bool(chat.grammar_choices)).is_structured
        return self._is_ours(chat) and (chat.is_free_text or is_structured)

    def _calibration(self, request: Request, release: LoadedRelease) -> Calibration | None:
        return release.calibration if self._can_be_calibrated(request) else None

    def _prepared(self, request: Request, release: LoadedRelease, prompt: Prompt, layout: Layout) -> PreparedRequest:
        model, options = self._engine.model, request.options
        body = self._escaper.request(request.chat.body)
        chat = ChatRequest(_MARK_ESCAPER.request(body) if release.states_confidence else body)
        if model.no_meta and options.decide == "early":
            raise RequestError(f"Deciding early needs the meta pass. {model.no_meta}", param="abstention.decide")
        is_ours, calibration = self._is_ours(chat), self._calibration(request, release)
        marked = release.states_confidence and is_ours
        probes = release.probes if calibration and _reads_states(request, calibration) else None
        encoders = self.encoders(release.calibration)
        offer = Offer(
            options,
            layout.task,
            has_states=probes is not None,
            states_confidence=marked and chat.is_free_text,
            has_labels=bool(prompt.choices),
            answers_at_once=not model.no_meta,
            has_passages=bool(layout.passages),
            reader=encoders.reader,
        )
        if not offer.is_structured:
            encoders = adapted(encoders, release.reader_adapter)
        policy = stored_rules.policy_for(offer, release.id, calibration, self._settings.min_confidence, probes)
        if options.calls == "judge" and chat.offers_tools:
            policy = replace(policy, for_calls=replace(policy, offer=offer._replace(task=FIELDS.name)))
        meta_prompt = release.meta_prompt(policy.language)
        readout = release.meta_readout if is_ours else None
        key = None
        if self._can_be_calibrated(request):
            version = calibration.signals_version if calibration else None
            key = signals_key(model.identity.key, release.model_key, meta_prompt, version)
        engine = self._engine.for_one_request()
        return PreparedRequest(
            chat=chat,
            prompt=prompt,
            layout=layout,
            policy=policy,
            meta_prompt=meta_prompt,
            phrasing=self._phrasings[options.phrasing],
            engine=engine,
            direct_engine=release.direct_engine(engine).with_readout(probes.readout if probes else None),
            meta_engine=release.meta_engine(engine).with_readout(readout.readout if readout else None),
            meta_readout=readout,
            marked=marked,
            signals_key=key,
            escaper=self._escaper,
            encoders=encoders,
            logged_reply=request.logged_reply,
        )


def encoders_for(
    settings: Settings, calibration: Calibration | None, open_encoders: OpenEncoders = LoadedEncoders
) -> Encoders:
    """With the reader of the settings, or else the calibration's, or else the prior's."""
    reader = settings.reader or (calibration and calibration.reader) or prior.READER
    return open_encoders(settings.encoder, None if reader == "none" else reader, settings.device)


def _reads_states(request: Request, calibration: Calibration) -> bool:
    """A probe of format 1 was never used on a logged reply, and its risk bound does not cover one."""
    options, is_logged = request.options, request.logged_reply is not None
    wanted = options.mode != "off" and options.decide == "after" and not (is_logged and calibration.format == 1)
    return wanted and not request.chat.body.get("use_beam_search")


def _moved(text: str, offset: Callable[[int], int], sentence: Sentence) -> Sentence:
    start, end = offset(sentence.start), offset(sentence.end)
    return sentence.model_copy(update={"text": text[start:end], "start": start, "end": end})

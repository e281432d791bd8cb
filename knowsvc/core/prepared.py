"""Everything about a request that is settled before the model runs, so that no swap can change it midway."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from knowsvc.calibration.heads import signals_key
from knowsvc.chat.escaping import Escaper
from knowsvc.chat.request import ChatRequest
from knowsvc.core.events import Request
from knowsvc.core.policy import Policy
from knowsvc.engines.base import Engine
from knowsvc.hedging.phrasing import Phrasing, Phrasings
from knowsvc.protocol import Knowledge, Sentence
from knowsvc.releases.loaded import LoadedRelease
from knowsvc.settings import Settings
from knowsvc.signals import offered
from knowsvc.signals.base import Offer
from knowsvc.text import marks

# Escape the mark, or a question could dictate the confidence that the model states.
_MARK_ESCAPER = Escaper([marks.OPENING])


@dataclass(frozen=True)
class PreparedRequest:
    """A request with its policy, and the engines that will run its passes."""

    # The request as the model sees it.
    chat: ChatRequest
    policy: Policy
    phrasing: Phrasing
    # The engine with no adapter, and as the release changes it for each pass.
    engine: Engine
    direct_engine: Engine
    meta_engine: Engine
    # The model writes a confidence after each sentence.
    marked: bool
    # What gave the signals, where a calibration could be fitted on them.
    signals_key: str | None
    escaper: Escaper
    logged_reply: str | None

    @property
    def model_name(self) -> str:
        return self.chat.model or self.engine.model.names[0]

    def hedges(self, knowledge: Knowledge) -> bool:
        claims = knowledge.reason not in ("tool_call", "empty_answer", "model_declined")
        return self.policy.options.mode == "hedge" and claims and self.chat.is_free_text

    def in_callers_text(self, knowledge: Knowledge) -> Knowledge:
        """The verdict with its offsets into the text as it was sent, and not as it was escaped."""
        if self.logged_reply is None or not knowledge.sentences:
            return knowledge
        moved = functools.partial(_moved, self.logged_reply, self.escaper.offsets_in(self.logged_reply))
        return knowledge.model_copy(update={"sentences": list(map(moved, knowledge.sentences))})


class Preparer:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine = engine
        self._default_threshold = settings.min_confidence
        self._phrasings = Phrasings(settings.phrasings)
        self._escaper = Escaper(engine.model.special_tokens)

    def prepare(self, request: Request, release: LoadedRelease) -> PreparedRequest:
        model, phrasing = self._engine.model, self._phrasings[request.options.phrasing]
        body = self._escaper.request(request.chat.body)
        chat = ChatRequest(_MARK_ESCAPER.request(body) if release.states_confidence else body)
        # Any other name that the engine accepts is an adapter that knowsvc knows nothing about.
        is_ours = chat.model is None or chat.model in model.names
        marked, calibrates = release.states_confidence and is_ours, is_ours and chat.is_free_text
        has_states = model.has_states and request.logged_reply is None and not body.get("use_beam_search")
        offer = Offer(request.options, has_states, states_confidence=marked and chat.is_free_text)
        calibration = release.calibration if calibrates else None
        policy = Policy.choose(request.options, release.id, calibration, self._default_threshold, offered(offer))
        policy = replace(policy, probes=release.probes) if policy.reads_states else policy
        return PreparedRequest(
            chat,
            policy,
            phrasing,
            self._engine,
            release.direct_engine(self._engine).with_readout(policy.probes.readout if policy.probes else None),
            release.meta_engine(self._engine),
            marked,
            signals_key(model.identity, release.model_key, policy.meta_prompt) if calibrates else None,
            self._escaper,
            request.logged_reply,
        )


def _moved(text: str, offset: Callable[[int], int], sentence: Sentence) -> Sentence:
    start, end = offset(sentence.start), offset(sentence.end)
    return sentence.model_copy(update={"text": text[start:end], "start": start, "end": end})

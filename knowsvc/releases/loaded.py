"""A release as a server holds it, and the engine as that release changes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from knowsvc.calibration.heads import Calibration
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.engines.base import Adapter, Engine
from knowsvc.engines.reader_adapter import ReaderAdapter
from knowsvc.protocol import Language
from knowsvc.releases.format import BASE, ReferenceLogprobs
from knowsvc.releases.weights import Weights
from knowsvc.signals.probes import Probes
from knowsvc.signals.readout import MetaReadout


@dataclass(frozen=True)
class Adapters:
    # For both passes.
    direct: Adapter = None
    # For the meta pass, in place of the direct one.
    meta: Adapter = None


@dataclass(frozen=True)
class LoadedRelease:
    """A release's weights, adapters and calibration, which a request leases together."""

    id: str
    calibration: Calibration | None
    weights: Weights
    adapters: Adapters = Adapters()
    meta_readout: MetaReadout | None = None
    reader_adapter: ReaderAdapter | None = None
    # The model writes a confidence after each sentence.
    states_confidence: bool = False
    reference: ReferenceLogprobs | None = None
    # Releases with equal keys give the same signals, whatever their calibrations.
    model_key: str = BASE
    # A trainer's member yields to live requests.
    training: bool = False
    # The calibration's probes, ready for an engine to read out.
    probes: Probes | None = None
    # Where they differ from the usual ones: the instructions that its calibration and adapters were made with.
    meta_prompts: Mapping[Language, str] = field(default_factory=dict)

    def meta_prompt(self, language: Language) -> str:
        return self.meta_prompts.get(language, META_PROMPTS[language])

    def direct_engine(self, engine: Engine) -> Engine:
        return engine.with_adapter(self.adapters.direct, training=self.training)

    def meta_engine(self, engine: Engine) -> Engine:
        return engine.with_adapter(self.adapters.meta or self.adapters.direct, training=self.training)

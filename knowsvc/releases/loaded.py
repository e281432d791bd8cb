"""A release as a server holds it, and the engine as that release changes it."""

from dataclasses import dataclass
from importlib.resources import files

from knowsvc.calibration.heads import Calibration
from knowsvc.common.identity import ModelIdentity
from knowsvc.engines.base import Adapter, Engine
from knowsvc.releases.format import BASE, Probe
from knowsvc.releases.weights import Weights


@dataclass(frozen=True)
class Adapters:
    # For both passes.
    direct: Adapter = None
    # For the meta pass, in place of the direct one.
    meta: Adapter = None


@dataclass(frozen=True)
class Loaded:
    id: str
    calibration: Calibration | None
    weights: Weights
    adapters: Adapters = Adapters()
    # It writes a confidence after each sentence.
    states_confidence: bool = False
    probe: Probe | None = None
    # Releases with equal keys give the same signals, whatever their calibrations.
    model_key: str = BASE
    # It is a trainer's member, and yields to live requests.
    training: bool = False

    def direct_engine(self, engine: Engine) -> Engine:
        return engine.through(self.adapters.direct, training=self.training)

    def meta_engine(self, engine: Engine) -> Engine:
        return engine.through(self.adapters.meta or self.adapters.direct, training=self.training)


def shipped_calibration(model: ModelIdentity) -> Calibration | None:
    for path in (files("knowsvc.releases") / "shipped").iterdir():
        calibration = Calibration.model_validate_json(path.read_bytes())
        if calibration.mismatch(model) is None:
            return calibration
    return None

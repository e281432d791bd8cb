"""Every Prometheus metric. They live in the default registry, so vLLM's own `/metrics` shows them too."""

from prometheus_client import Counter, Gauge

from knowsvc.protocol import Knowledge

LOW_META_MASS = 0.1

_verdicts = Counter("knowsvc_verdicts", "Verdicts on live answers.", ["action", "reason"])
_low_meta_mass = Counter(
    "knowsvc_low_meta_mass", f"Verdicts whose meta pass put less than {LOW_META_MASS} on Yes and No together."
)
unrecorded = Counter("knowsvc_unrecorded_verdicts", "Verdicts that the database refused, or was down too long for.")
local_jobs = Gauge("knowsvc_local_jobs", "Answers and meta passes that the local engine is working on.")


def record(knowledge: Knowledge) -> None:
    _verdicts.labels(knowledge.action, knowledge.reason or "none").inc()
    if knowledge.signals.get("meta_mass", 1) < LOW_META_MASS:
        _low_meta_mass.inc()

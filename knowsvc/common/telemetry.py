"""Every Prometheus metric. They live in the default registry, so vLLM's own `/metrics` shows them too.

Each but the gauges of a replica's state, such as `drift` and `ready`, is right when summed over replicas. Counters and
histograms count a replica's own work. What the shared database or home holds is published by one replica at a time,
and the others leave it out.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import get_args

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from knowsvc.protocol import Json, Knowledge, TaskName

logger = logging.getLogger("knowsvc.verdicts")

LOW_META_MASS = 0.1
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180)


class _GaugeOnceSet(Gauge):
    """A gauge that is absent until it is set, since its 0 would say that something is down."""

    _is_set = False

    def set(self, value: float) -> None:
        self._is_set = True
        super().set(value)

    def collect(self) -> Iterable[Metric]:
        return super().collect() if self._is_set else []


_verdicts = Counter("knowsvc_verdicts", "Verdicts on live answers.", ["profile", "action", "reason", "task"])
_known = Counter("knowsvc_known_answers", "Verdicts with knows: true.", ["profile", "task"])
_confidence = Histogram("knowsvc_confidence", "Of live answers.", ["profile"], buckets=[n / 10 for n in range(1, 10)])
_low_meta_mass = Counter(
    "knowsvc_low_meta_mass",
    f"Verdicts whose meta pass put less than {LOW_META_MASS} on Yes and No together.",
    ["profile"],
)
pass_seconds = Histogram("knowsvc_pass_seconds", "From a pass's start to its end.", ["pass"], buckets=_SECONDS)
pass_failures = Counter("knowsvc_pass_failures", "Passes beside or after the answer that gave no result.", ["pass"])
# The name of the pass that the current task belongs to.
current_pass: ContextVar[str | None] = ContextVar("pass", default=None)
_pass_tokens = Counter("knowsvc_upstream_pass_tokens", "An upstream's tokens for the further passes.", ["pass", "kind"])
upstream_changes = Counter("knowsvc_upstream_changes", "New values of the upstream's system_fingerprint.")
requests = Counter("knowsvc_requests", "Live requests for an answer, by how they ended.", ["result"])
ready = _GaugeOnceSet("knowsvc_ready", "1 if /ready was last answered with a 200, and 0 if not.")
uncertified = Gauge("knowsvc_uncertified", "1 where the profile's max_risk has no certificate.", ["profile"])
unrecorded = Counter("knowsvc_unrecorded_verdicts", "Verdicts that the database refused, or was down too long for.")
over_limit = Counter("knowsvc_over_limit_requests", "Requests that were refused at a limit.", ["limit"])
swaps = Counter("knowsvc_swaps", "Promotions and rollbacks.", ["result"])
local_jobs = Gauge("knowsvc_local_jobs", "Answers and meta passes that the local engine is working on.")
members = Gauge("knowsvc_training_members", "A trainer's members that are loaded.")
drift = Gauge(
    "knowsvc_calibration_drift",
    "How far recent confidences lie from those of the own calibration's rows, as a population stability index.",
    ["profile", "task"],
)
reader_up = _GaugeOnceSet("knowsvc_reader_up", "1 while the reader works, and 0 while it does not.")
reader_failures = Counter("knowsvc_reader_failures", "Readings of a reply that the reader failed at.")
_release = Gauge("knowsvc_release_info", "1 for the release that this replica serves.", ["release"])

# `increase` cannot see the first event of a series that was not there before it.
_FIRST_SERIES = {
    swaps: ("ok", "failed"),
    over_limit: ("body", "in_flight", "slow_client"),
    requests: ("ok", "refused", "failed"),
    pass_failures: ("meta", "claim_check", "samples"),
}
for _counter, _values in _FIRST_SERIES.items():
    for _value in _values:
        _counter.labels(_value)

FIGURES = {
    "accuracy": "The share of answers that are right",
    "coverage": "The share of answers that are known",
    "error_among_known": "The share of known answers that are wrong",
    "ece": "The calibration error",
    "brier": "The Brier score",
    "auroc": "The confidence's AUROC",
    # Prometheus would read a lone d as days.
    "dprime": "The d-prime of knows",
    "risk_excess": "How far the error among answers known under a max_risk is above it",
}
# By name, each shared gauge's help, and its label beside `profile`.
_SHARED: dict[str, tuple[str, str | None]] = {
    **{f"live_{name}": (f"{text}, with its 95% interval.", "bound") for name, text in FIGURES.items()},
    "live_weighted": ("1 if the live figures speak for all answers, and 0 if only for the labelled ones.", None),
    "live_trust": ("1 for the answer to whether the flag can be trusted.", "answer"),
    "live_task_untrusted": ("1 if that answer is no for the task, and otherwise 0.", "task"),
    "audit_rate": ("The share of answers that is audited.", None),
    "live_audits_needed": ("About how many more audits it takes to judge the flag.", None),
    "live_labels": ("Labels on the active release's recent answers.", "source"),
    "live_effective_labels": ("How many random labels the live figures are worth.", None),
    "live_risk_labels": ("How many random labels the risk excess is worth.", None),
    "live_bin_labels": ("Labels in each tenth of the answers, by confidence.", "bin"),
    "live_bin_confidence": ("The mean confidence of each tenth.", "bin"),
    "live_bin_accuracy": ("The share of each tenth that is right.", "bin"),
    "queue_items": ("Unresolved items.", "kind"),
    "queue_oldest_seconds": ("How long the oldest unresolved item has waited.", "kind"),
    "training_progress_ratio": ("The share of its steps that the last training run has done.", None),
    "training_reward": ("At its last step.", None),
    "training_dprime": ("At its last step.", None),
    "training_yes_ratio": ("At its last step.", None),
    "training_step_timestamp_seconds": ("When its last step ended.", None),
    "gate_rulings": ("Releases in the home, by what the gate made of them.", "result"),
}
# A gauge's value, or its values by label. None leaves it out.
Readings = Mapping[str, float | Mapping[str, float | None] | None]


class _Shared(Collector):
    def __init__(self) -> None:
        self._readings: Mapping[str | None, Readings] = {}
        self._until = 0.0

    def publish(self, readings: Mapping[str | None, Readings], until: float) -> None:
        """Readings go by profile, or by None where they are the whole server's.

        By `until`, on the monotonic clock, another replica may have taken over.
        """
        self._readings, self._until = readings, until

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(f"knowsvc_{name}", text) for name, (text, _) in _SHARED.items()}
        for profile, readings in self._readings.items() if time.monotonic() < self._until else ():
            for name, reading in readings.items():
                for key, value in reading.items() if isinstance(reading, Mapping) else [(None, reading)]:
                    labels = {"profile": profile, _SHARED[name][1] or "": key}
                    if value is not None:
                        given = {label: text for label, text in labels.items() if text is not None}
                        families[name].add_sample(f"knowsvc_{name}", given, value)
        return (family for family in families.values() if family.samples)


shared = _Shared()
REGISTRY.register(shared)


class _AllProcesses(Collector):
    """Counters and histograms are summed over the API processes. Our gauges are this one's, which is the first."""

    def collect(self) -> Iterator[Metric]:
        summed = MultiProcessCollector(CollectorRegistry()).collect()  # type: ignore[no-untyped-call]
        yield from (family for family in summed if not _is_our_gauge(family))
        yield from filter(_is_our_gauge, REGISTRY.collect())


def _is_our_gauge(family: Metric) -> bool:
    return family.type == "gauge" and family.name.startswith("knowsvc_")


def of_all_processes() -> bytes:
    """The metrics of a vLLM server with several API processes, each of which keeps its numbers in a file."""
    return generate_latest(_AllProcesses())


def start_counting(profile: str) -> None:
    """Make a profile's series before their first event."""
    for task in get_args(TaskName):
        _known.labels(profile, task)
    _confidence.labels(profile)
    _low_meta_mass.labels(profile)


def record(knowledge: Knowledge) -> None:
    profile = knowledge.profile
    _verdicts.labels(profile, knowledge.action, knowledge.reason or "none", knowledge.task).inc()
    _known.labels(profile, knowledge.task).inc(bool(knowledge.knows))
    if knowledge.confidence is not None:
        _confidence.labels(profile).observe(knowledge.confidence)
    if knowledge.signals.get("meta_mass", 1) < LOW_META_MASS:
        _low_meta_mass.labels(profile).inc()
    if logger.isEnabledFor(logging.DEBUG):
        logger.debug("verdict", extra={"fields": knowledge.model_dump(exclude={"signals"})})


def count_pass_tokens(usage: Json) -> None:
    """The answer itself is left out: the caller asked for that, and its reply has the counts."""
    name = current_pass.get()
    if name in (None, "direct"):
        return
    counts = {
        "prompt": usage.get("prompt_tokens"),
        "cached": (usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
        "completion": usage.get("completion_tokens"),
    }
    for kind, count in counts.items():
        if isinstance(count, int) and count >= 0:
            _pass_tokens.labels(name, kind).inc(count)


def now_serving(release: str) -> None:
    drift.clear()
    _release.clear()
    _release.labels(release).set(1)

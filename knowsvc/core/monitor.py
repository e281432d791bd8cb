"""Read the shared database and home into gauges, on whichever replica is the leader."""

import asyncio
import secrets
import time
from collections import Counter

from knowsvc.common import telemetry
from knowsvc.common.telemetry import Readings
from knowsvc.protocol import Json
from knowsvc.releases.progress import Progress
from knowsvc.releases.serving import Releases
from knowsvc.review import leadership, live, queue
from knowsvc.review.service import ReviewService

_BOUNDS = {"estimate": "value", "low": "low", "high": "high"}


class Monitor:
    def __init__(self, reviews: ReviewService, releases: Releases) -> None:
        self._reviews = reviews
        self._releases = releases
        self._name = secrets.token_hex(8)
        self._rulings: dict[str, str | None] = {}

    async def refresh(self) -> None:
        database, settings = self._reviews.database, self._reviews.settings
        started, term = time.monotonic(), 3 * settings.gauge_seconds + 2
        if not await database.write(leadership.try_lead, "gauges", self._name, term):
            return
        samples = await database.read(
            live.samples, self._reviews.live_since(settings.live_days), self._releases.active.id
        )
        waiting = await database.read(queue.waiting)
        readings = {
            "queue_items": {kind: count for kind, (count, _) in waiting.items()},
            "queue_oldest_seconds": {kind: seconds for kind, (_, seconds) in waiting.items()},
            **await asyncio.to_thread(
                lambda: {**_live(next(iter(samples.values()), live.Sample([], {}))), **self._training()}
            ),
        }
        telemetry.shared.publish(readings, until=started + term)

    def _training(self) -> Readings:
        registry = self._releases.registry
        ids = [manifest.id for manifest in registry.manifests()]
        self._rulings = {name: self._rulings[name] if name in self._rulings else registry.ruling(name) for name in ids}
        counts = Counter(self._rulings.values())
        readings: Json = {"gate_rulings": {result: counts[result] for result in ("passed", "refused", "skipped")}}
        if progress := Progress.read(self._reviews.settings.home):
            readings |= {
                "training_progress_ratio": progress.step / progress.steps,
                "training_reward": progress.reward,
                "training_dprime": progress.d_prime,
                "training_yes_ratio": progress.yes_ratio,
                "training_step_timestamp_seconds": progress.time,
            }
        return readings


def _live(sample: live.Sample) -> Readings:
    found = live.figures(sample)
    figures = found["weighted"] or found["unweighted"] or {"effective_labels": 0, "reliability": []}
    bins = {f"{number:02}": each for number, each in enumerate(figures["reliability"], 1)}
    estimates: Json = figures | {
        "dprime": figures.get("d_prime"),
        "risk_excess": found["risk"] and found["risk"]["excess"],
    }
    return {
        **{
            f"live_{name}": {bound: estimates[name][field] for bound, field in _BOUNDS.items()}
            for name in telemetry.FIGURES
            if estimates.get(name)
        },
        "live_weighted": found["weighted"] is not None,
        "live_labels": {source: count for source, count in found["labels"].items() if source != "total"},
        "live_effective_labels": figures["effective_labels"],
        "live_risk_labels": found["risk"]["effective_labels"] if found["risk"] else 0,
        "live_bin_labels": {name: each["labels"] for name, each in bins.items()},
        "live_bin_confidence": {name: each["confidence"] for name, each in bins.items()},
        "live_bin_accuracy": {name: each["accuracy"]["value"] for name, each in bins.items()},
    }

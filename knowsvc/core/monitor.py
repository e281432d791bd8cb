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
from knowsvc.review import leadership, queue, samples, stored_profiles
from knowsvc.review.service import ReviewService
from knowsvc.review.trust import Advisor

_BOUNDS = {"estimate": "value", "low": "low", "high": "high"}


class Monitor:
    def __init__(self, reviews: ReviewService, releases: Releases) -> None:
        self._reviews = reviews
        self._releases = releases
        self._name = secrets.token_hex(8)
        self._rulings: dict[str, str | None] = {}
        for profile in reviews.config.profiles:
            telemetry.start_counting(profile)

    async def refresh(self) -> None:
        started, term = time.monotonic(), 3 * self._reviews.settings.gauge_seconds + 2
        if await self._reviews.database.write(leadership.try_lead, "gauges", self._name, term):
            profiles = list(self._reviews.config.profiles)
            for demo in await self._reviews.database.read(stored_profiles.demos, profiles):
                telemetry.start_counting(demo)
                profiles.append(demo)
            readings: dict[str | None, Readings] = {name: await self._of(name) for name in profiles}
            telemetry.shared.publish(readings | {None: await asyncio.to_thread(self._training)}, until=started + term)

    async def _of(self, profile: str) -> Readings:
        database, settings = self._reviews.database, self._reviews.settings
        release, since = self._releases.of(profile).id, self._reviews.live_since(settings.live_days)
        sample = (await database.scan(samples.by_release, since, profile, release)).get(release, samples.Sample())
        waiting = await database.read(queue.waiting, profile)
        audit_rate = self._reviews.config.choose(profile, None).audit_rate
        advisor = Advisor(profile, audit_rate)
        return {
            "audit_rate": audit_rate,
            "queue_items": {kind: count for kind, (count, _) in waiting.items()},
            "queue_oldest_seconds": {kind: seconds for kind, (_, seconds) in waiting.items()},
            **_live(await asyncio.to_thread(advisor.entry, sample)),
        }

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


def _live(found: Json) -> Readings:
    """The weighted figures that are ready. Until one is, those of the labelled answers alone, marked as such."""
    weighted = {name: found["weighted"][name] for name in found["ready"] if name != "risk"}
    figures = weighted or found["unweighted"] or {}
    bins = {f"{number:02}": each for number, each in enumerate(figures.get("reliability", ()), 1)}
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
        "live_weighted": bool(weighted),
        "live_trust": {found["trust"]["answer"]: 1},
        "live_task_untrusted": {task: part["trust"]["answer"] == "no" for task, part in found["tasks"].items()},
        "live_audits_needed": found["audits_needed"],
        "live_labels": {source: count for source, count in found["labels"].items() if source != "total"},
        "live_effective_labels": found["weighted"]["effective_labels"] if found["weighted"] else 0,
        "live_risk_labels": found["risk"]["effective_labels"] if found["risk"] else 0,
        "live_bin_labels": {name: each["labels"] for name, each in bins.items()},
        "live_bin_confidence": {name: each["confidence"] for name, each in bins.items()},
        "live_bin_accuracy": {name: each["accuracy"]["value"] for name, each in bins.items()},
    }

"""Simulated traffic, of which people see only the unsure answers and the audits, and do not finish either."""

import asyncio
import math
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from knowsvc.review.database import Database
from knowsvc.review.live import figures
from knowsvc.review.samples import Labelled, Sample
from knowsvc.review.tables import labels, verdicts
from knowsvc.settings import Settings
from knowsvc.stats.tally import BINS, FlagTally, Ranking
from tests.support.records import record


class Traffic(NamedTuple):
    """Confidences follow a beta distribution. An answer is right with its confidence, less `excess` if it is known."""

    shape: tuple[float, float]
    excess: float
    # The share of unsure answers that go to review, and the share of those that a person decides.
    reviewed: float
    decided: float
    audit_rate: float = 0.02

    def answers(self, rng, count):
        confidence = rng.beta(*self.shape, count)
        knows = confidence >= 0.5
        return rng.random(count) < confidence - self.excess * knows, confidence, knows

    def sample(self, rng, audits):
        """Traffic until this many audits are decided. One in five is left open."""
        drawn = round(audits / 0.8)
        unsure = np.mean(~self.answers(np.random.default_rng(0), 10_000)[2])
        total = rng.negative_binomial(drawn, self.audit_rate * (1 - unsure * self.reviewed)) + drawn
        correct, confidence, knows = self.answers(rng, total)
        queued = ~knows & (rng.random(total) < self.reviewed)
        rows = {
            "review": np.flatnonzero(queued & (rng.random(total) < self.decided)),
            "audit": np.flatnonzero(~queued)[:audits],
        }
        labelled = [
            Labelled(correct[row], confidence[row], knows[row], kind, self.audit_rate)
            for kind in rows
            for row in rows[kind]
        ]
        return Sample(labelled, {("review", self.audit_rate): int(queued.sum()), ("audit", self.audit_rate): drawn})

    def periods(self, rng, *periods):
        """Each period is an audit rate, and the audits that are decided at that rate."""
        return joined(self._replace(audit_rate=rate).sample(rng, audits) for rate, audits in periods)


def joined(samples):
    labelled, drawn = [], Counter()
    for sample in samples:
        labelled += sample.labelled
        drawn.update(sample.drawn)
    return Sample(labelled, dict(+drawn))


# Audit rates as an operator changes them, each with its share of the audits.
SCHEDULES = {
    "raised": ((0.01, 0.05), (1, 0.95)),
    "put back": ((0.02, 0.02), (1, 0.95), (0.01, 0.03)),
    "a burst": ((0.01, 0.7), (1, 0.3)),
    "in steps": ((0.01, 0.25), (0.05, 0.25), (0.2, 0.25), (1, 0.25)),
}
TRAFFIC = {
    "a demo": Traffic((1, 1), 0, reviewed=0.1, decided=0.5),
    "too sure": Traffic((1, 1), 0.3, reviewed=1, decided=0.05),
    "mostly right": Traffic((6, 0.4), 0, reviewed=1, decided=1),
    "mostly wrong": Traffic((0.6, 3), 0.1, reviewed=0.5, decided=0.01),
    "no reviews": Traffic((2, 1), 0.1, reviewed=0, decided=0),
}


def truth(correct, confidence, knows):
    scores, flags = Ranking(correct, confidence).tally(), FlagTally.of(correct, knows)
    return {
        "accuracy": correct.mean(),
        "coverage": knows.mean(),
        "error_among_known": flags.yes_failure(),
        "error_among_others": 1 - flags.no_failure(),
        "auroc": scores.auroc(),
        "ece": scores.ece(),
        "brier": scores.brier(),
        "d_prime": flags.d_prime(),
    }


def coverage(traffic, audits, runs, population=400_000, schedule=((0.02, 1),)):
    """By figure, whether each interval of `runs` samples held the truth, and whether the page showed it."""
    rng, found = np.random.default_rng(0), defaultdict(list)
    correct, confidence, knows = traffic.answers(rng, population)
    true = truth(correct, confidence, knows)
    order = np.argsort(confidence)
    ordered, right_below = confidence[order], np.append(0, correct[order].cumsum())
    for _ in range(runs):
        sample = traffic.periods(rng, *((rate, math.ceil(part * audits)) for rate, part in schedule))
        entry = figures(sample)
        if not (weighted := entry["weighted"]):
            continue
        for name, value in true.items():
            if weighted[name]["low"] is not None:
                found[name].append((weighted[name]["low"] <= value <= weighted[name]["high"], name in entry["ready"]))
        if not weighted["reliability"]:
            continue
        # A bin's truth is the accuracy of all answers between its edges.
        tops = np.sort([label.confidence for label in sample.labelled])
        tops = tops[np.cumsum([each["labels"] for each in weighted["reliability"]]) - 1]
        edges = [0, *np.searchsorted(ordered, tops[:-1], side="right"), len(ordered)]
        for each, start, end in zip(weighted["reliability"], edges[:BINS], edges[1:], strict=False):
            value, bounds = (right_below[end] - right_below[start]) / max(end - start, 1), each["accuracy"]
            found["reliability"].append((bounds["low"] <= value <= bounds["high"], "reliability" in entry["ready"]))
    return {name: np.array(pairs) for name, pairs in found.items()}


def add_audits(database_url, correct, confidence, _knows=None, *, rate=0.02, created=None, **knowledge):
    """Store decided audits, without their text."""
    rows = []
    for each in confidence:
        made = record(float(each), "audit", audit_rate=rate, **({"created": created} if created else {}))
        rows.append(replace(made, knowledge=made.knowledge.model_copy(update=knowledge)).verdict_row())
    decisions = [
        {"completion_id": row["completion_id"], "choice": 0, "correct": bool(right), "source": "audit", "created": 0}
        for row, right in zip(rows, correct, strict=True)
    ]

    def insert(connection):
        connection.execute(sa.insert(verdicts), rows)
        connection.execute(sa.insert(labels), decisions)

    # Playwright may keep an event loop running on this thread.
    with closing(Database(Settings(database_url=database_url))) as database, ThreadPoolExecutor(1) as other:
        other.submit(asyncio.run, database.write(insert)).result()

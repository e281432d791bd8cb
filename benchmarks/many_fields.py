"""How the time to judge a JSON answer grows with its leaves, model time aside.

    python -m benchmarks.many_fields

The answer is a list of records, and the prompt holds every value, so both grow.
"""

import json
import time

import numpy as np

from benchmarks.machine import hardware
from knowsvc.calibration.policy import Policy
from knowsvc.core import verdicts
from knowsvc.protocol import Abstention
from knowsvc.signals.base import Evidence, Offer
from knowsvc.signals.probes import PoolWeights, Probe, Probes
from knowsvc.signals.states import HiddenStates
from knowsvc.tasks import FIELDS, Layout, Prompt
from tests.support.chat import user
from tests.support.drafts import draft_of

PROBES = Probes({"fields": Probe(bias=0, pools=dict.fromkeys(HiddenStates.pools, PoolWeights(depth=1, weights=[1.0])))})
POLICY = Policy(Offer(Abstention(mode="flag", meta=False), "fields", True), "base", None, 0.5, PROBES)
SCHEMA = {"type": "array", "items": {"properties": {name: {} for name in ("id", "name", "price", "date", "note")}}}


def seconds(leaves: int) -> float:
    records = [{"id": at, "name": f"Item {at}", "price": at / 4, "date": "2024-03-05"} for at in range(leaves // 5)]
    text = "\n".join(f"No. {each['id']}: {each['name']}, ${each['price']}, on March 5, 2024." for each in records)
    draft = draft_of(json.dumps(records))
    draft.states = np.zeros((len(draft.entries) + 1, len(HiddenStates.pools)), np.float32)
    start = time.process_time()
    knowledge = verdicts.judge(
        Evidence(Prompt(user(text), schema=SCHEMA), Layout(FIELDS.name), FIELDS, draft, probes=PROBES), POLICY
    )
    assert len(knowledge.fields) == leaves
    return time.process_time() - start


if __name__ == "__main__":
    print(hardware())
    for count in (500, 5000, 10_000):
        taken = min(seconds(count) for _ in range(3))
        print(f"{count:,} leaves: {taken:.2f} s of CPU, {taken / count * 1e6:.0f} µs a leaf")

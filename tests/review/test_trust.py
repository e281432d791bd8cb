"""The sentence that opens the live view, and the step that it advises."""

import re
import time
from dataclasses import replace

import numpy as np
import pytest

from knowsvc.review.retention import DAY
from knowsvc.review.samples import Labelled, Sample
from knowsvc.review.trust import Advisor, audits_needed
from tests.support.audits import TRAFFIC, Traffic, add_audits, joined
from tests.support.reviewing import ask, get

DEFAULT = Advisor("default", 0.02)


def audits(*groups, max_risk=None):
    """Each group is a confidence, its right answers and its wrong ones."""
    labelled = [
        Labelled(right, confidence, confidence >= 0.5, "audit", 0.02, max_risk)
        for confidence, rights, wrongs in groups
        for right in [True] * rights + [False] * wrongs
    ]
    return Sample(labelled, {("audit", 0.02): len(labelled)})


@pytest.mark.parametrize(
    ("sample", "answer", "sentence", "step"),
    [
        (Sample(), "unknown", "that takes about 100 audits", "they take 5,000 more requests"),
        (audits((0.9, 1, 0), (0.2, 0, 2)), "unknown", "about 123 more audits", "Raise `KNOWSVC_AUDIT_RATE` to 0.2"),
        (audits((0.95, 95, 5), (0.2, 10, 40)), "yes", "95% of answers are right", "Keep deciding audits"),
        (audits((0.85, 43, 7), (0.2, 10, 40)), "probably", "86% of answers are right", "More audits narrow"),
        (audits((0.7, 70, 30), (0.2, 10, 40)), "partly", "70% of answers are right", "raise `min_confidence`"),
        (audits((0.8, 35, 15)), "partly", "promises 80%. That gap may be chance.", "whether the gap is real"),
        (
            audits((0.95, 340, 60), (0.2, 5, 45)),
            "partly",
            "95%. That gap is too large for chance.",
            "Refit it on these labels",
        ),
        (audits((0.9, 60, 40), (0.2, 5, 45)), "no", "their confidence promises 90%", "Refit it on these labels"),
        (
            audits((0.9, 30, 30), (0.2, 0, 20)),
            "no",
            "their confidence promises 90%",
            "Decide 40 more items, and then refit",
        ),
        (audits((0.6, 50, 150), (0.4, 150, 50)), "no", "does not tell right answers from wrong", "--from-labels"),
        (audits((0.8, 80, 20), max_risk=0.05), "no", "`max_risk` allows", "Lower `max_risk`"),
        (audits((0.1, 10, 90)), "unknown", "says “knows” for 0% of answers", "lower `min_confidence`"),
    ],
)
def test_it_says_what_the_audits_show_and_what_to_do(sample, answer, sentence, step):
    trust = DEFAULT.entry(sample)["trust"]
    assert (trust["answer"], sentence in trust["sentence"], step in trust["next_step"]) == (answer, True, True), trust


def test_the_step_is_one_that_can_be_taken():
    waiting = Sample(waiting={"audit": 4, "review": 20})
    assert DEFAULT.entry(waiting)["trust"]["next_step"].startswith("Decide the 4 open audits")
    assert "set the profile's `audit_rate`" in Advisor("support", 0).entry(Sample())["trust"]["next_step"]
    assert "--profile support" in Advisor("support", 1).entry(audits((0.9, 60, 90)))["trust"]["next_step"]


def test_undecided_reviews_do_not_take_the_answer_away():
    undecided = audits((0.9, 60, 5))
    before = DEFAULT.entry(undecided)["trust"]
    undecided.drawn["review", 0.02] = undecided.waiting["review"] = 3
    assert DEFAULT.entry(undecided)["trust"] == before


@pytest.mark.parametrize("kind", ["a demo", "too sure", "no reviews"])
def test_a_change_of_the_audit_rate_takes_no_answer_and_no_figure_away(kind):
    rng, traffic = np.random.default_rng(0), TRAFFIC[kind]
    sample = traffic.periods(rng, (1, 150))
    before = DEFAULT.entry(sample)
    assert before["trust"]["answer"] != "unknown"
    for period in ((0.01, 3), (0.2, 10), (1, 2), (0.02, 30)):
        sample = joined([sample, traffic.periods(rng, period)])
        after = DEFAULT.entry(sample)
        assert after["trust"]["answer"] in ({"no"} if kind == "too sure" else {"yes", "probably", "partly"})
        assert set(after["ready"]) >= set(before["ready"]) - {"error_among_others"}


def test_the_audits_that_it_asks_for_are_enough_at_a_higher_rate():
    rng, traffic = np.random.default_rng(0), Traffic((1, 2), 0, reviewed=0, decided=0)
    for _ in range(5):
        few = traffic.periods(rng, (0.02, 5))
        asked = audits_needed(replace(few, recent_flags=list(traffic.answers(rng, 245)[2])))
        half, more = (joined([few, traffic.periods(rng, (1, round(share * asked)))]) for share in (0.5, 1.5))
        assert audits_needed(half) > 0
        assert DEFAULT.entry(more)["trust"]["answer"] != "unknown"


def test_a_task_that_fails_is_named_though_the_others_hide_it():
    tasks = {"grounded": audits((0.95, 1940, 60), (0.2, 20, 200)), "recall": audits((0.9, 30, 30), (0.2, 0, 20))}
    assert DEFAULT.entry(joined(tasks.values()))["trust"]["answer"] == "yes"
    trust = DEFAULT.entry(replace(joined(tasks.values()), tasks=tasks))["trust"]
    assert trust["answer"] == "partly"
    assert "it fails for the task `recall`" in trust["sentence"] and "50% of answers" in trust["sentence"]


def test_a_refit_that_did_not_help_is_not_advised_again():
    trust = replace(DEFAULT, is_refit=True).entry(audits((0.9, 60, 90)))["trust"]
    assert trust["answer"] == "no"
    assert "already a refit" in trust["next_step"] and "--from-labels" not in trust["next_step"]


def test_the_audits_that_it_asks_for_are_about_enough():
    rng, traffic = np.random.default_rng(0), Traffic((1, 1), 0, reviewed=0, decided=0)
    needed = [30 + DEFAULT.entry(traffic.sample(rng, 30))["audits_needed"] for _ in range(9)]
    assert 85 <= np.median(needed) <= 115
    assert DEFAULT.entry(traffic.sample(rng, 140))["audits_needed"] == 0


def test_the_route_goes_by_task_and_tells_of_older_labels(start, database_url):
    server, answers = start(audit_rate=0.02), TRAFFIC["mostly right"].answers
    add_audits(database_url, *answers(np.random.default_rng(0), 12), created=time.time() - 9 * DAY)
    (entry,) = get(server, "/v1/calibration")["data"]
    assert "the only 12 labels are on answers from before this period" in entry["trust"]["sentence"]

    add_audits(database_url, *answers(np.random.default_rng(1), 200), task="grounded")
    add_audits(database_url, [False] * 3, [0.9] * 3, task="recall")
    (entry,) = get(server, "/v1/calibration")["data"]
    by_task = {task: (part["labels"]["audit"], part["trust"]["answer"]) for task, part in entry["tasks"].items()}
    assert (entry["labels"]["audit"], by_task) == (203, {"grounded": (200, "yes"), "recall": (3, "unknown")})


def test_the_audits_that_it_asks_for_go_by_the_share_of_recent_answers_that_are_known(start):
    server = start()
    for threshold in (0, 1, 1, 1, 1, 1):
        ask(server, abstention={"mode": "flag", "min_confidence": threshold, "decide": "early"}).raise_for_status()
    (entry,) = get(server, "/v1/calibration")["data"]
    assert entry["audits_needed"] == 200


STEPS_THAT_NEED_LABELS = {
    "none": Sample(),
    "few": audits((0.9, 1, 0), (0.2, 0, 2)),
    "yes": audits((0.95, 95, 5), (0.2, 10, 40)),
    "probably": audits((0.85, 43, 7), (0.2, 10, 40)),
    "too few to refit": audits((0.9, 30, 30), (0.2, 0, 20)),
    "a broken bound": audits((0.8, 80, 20), max_risk=0.05),
    "a gap that may be chance": audits((0.8, 35, 15)),
}


@pytest.mark.parametrize("sample", STEPS_THAT_NEED_LABELS.values(), ids=STEPS_THAT_NEED_LABELS)
def test_a_step_that_needs_more_labels_says_where_they_come_from(sample):
    def step(profile, audit_rate):
        return Advisor(profile, audit_rate).entry(sample)["trust"]["next_step"]

    assert "Audits are off: set `KNOWSVC_AUDIT_RATE`" in step("default", 0)
    assert "stores the text" in step("default", 0)
    assert "Audits are off" not in step("default", 0.02)
    assert not re.search("audit_rate|AUDIT_RATE|--from-labels|Decide|[.]demo", step("support.demo", 1))


def test_with_audits_off_those_that_still_wait_come_first():
    def step(waiting):
        return Advisor("default", 0).entry(Sample(waiting={"audit": waiting}))["trust"]["next_step"]

    assert step(100) == "Decide the 100 open audits in the queue."
    assert step(40).startswith("Decide the 40 open audits in the queue. Audits are off")
    assert step(40).endswith("the rest take 300 more requests.")

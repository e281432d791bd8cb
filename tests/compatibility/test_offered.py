"""What an earlier version offered still works, and what it stored still reads. See make_offered.py for the folders."""

import importlib.util
import json
import symtable
from pathlib import Path

import openai
import pytest

from knowsvc.engines.vllm import launch
from tests.compatibility import surface, visit
from tests.compatibility.comparing import differences
from tests.support.webhooks import SECRET

# Operators have these in their own `vllm serve` command lines.
DOTTED_PATHS = ["knowsvc.engines.vllm.scheduler.create", "knowsvc.engines.vllm.state_worker.StateWorker"]
# Each pinned fact that a later version breaks on purpose, and the fact that may stand in its place.
DELIBERATE_BREAKS = {"KNOWSVC_AUDIT_RATE defaults to 0.02": "KNOWSVC_AUDIT_RATE defaults to 0.0"}

in_one_process = pytest.mark.xdist_group("offered")


@pytest.fixture(scope="module", params=sorted(path.name for path in visit.OFFERED.iterdir()))
def folder(request):
    return visit.OFFERED / request.param


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.fixture(scope="module")
def found(folder, tmp_path_factory):
    """All that one visit finds. Each step changes the home, so they run in the order in which they were pinned."""
    with visit.reopened(folder, tmp_path_factory.mktemp("offered") / "home") as (server, application):
        stored = {"sqlite": visit.records(server, application), "verdicts": visit.verdicts(server)}
        return stored | visit.facts(server) | {"webhook": application.received[0]}


@in_one_process
@pytest.mark.parametrize("part", ["names", "settings", "commands", "routes", "replies", "metrics"])
def test_nothing_is_removed_and_no_default_changes(folder, found, part):
    pinned = json.loads((folder / "facts.json").read_text())[part]
    lost = surface.lost(pinned, found[part])
    assert pinned and [fact for fact in lost if DELIBERATE_BREAKS.get(fact) not in found[part]] == []


@in_one_process
def test_its_calibrations_give_the_same_verdicts_and_thresholds(found, expected):
    assert differences(found["verdicts"], expected["verdicts"], tolerance=1e-3) == []


@in_one_process
def test_its_sqlite_file_reads_as_it_did_and_its_pending_webhook_is_sent(found, expected):
    assert differences(found["sqlite"], expected["sqlite"]) == []
    openai.OpenAI(api_key="unused").webhooks.verify_signature(*found["webhook"], secret=SECRET)


def test_its_postgresql_database_reads_as_it_did_and_its_pending_webhook_is_sent(folder, expected, home, postgres):
    with visit.reopened(folder, home, postgres.new_database(), here=True) as running:
        assert differences(visit.records(*running), expected["postgresql"]) == []


def test_the_comparisons_allow_additions_and_notice_losses():
    assert surface.lost(["a", "b takes 'x'", "c defaults to 1"], ["a", "b is string", "c defaults to 2", "d"]) == [
        "c defaults to 1"
    ]
    assert differences({"a": [{"b": 1, "new": 2}]}, {"a": [{"b": 1}]}) == []
    assert len(differences({"a": [], "b": 0.6, "c": 1}, {"a": [1], "b": 0.5, "c": True, "d": None}, 0.01)) == 4


@pytest.mark.parametrize("path", DOTTED_PATHS)
def test_a_path_for_vllms_flags_names_something(path):
    """The module is read and not run, since it may import vLLM."""
    module, _, name = path.rpartition(".")
    source = Path(importlib.util.find_spec(module).origin).read_text(encoding="utf-8")
    assert symtable.symtable(source, module, "exec").lookup(name).is_local()


def test_knowsvc_serve_gives_vllm_those_paths_too():
    """So the tests' real servers import them beside vLLM."""
    assert [launch.SCHEDULER, launch.WORKER] == DOTTED_PATHS

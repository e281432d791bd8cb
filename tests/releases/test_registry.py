import json
import shutil
from types import SimpleNamespace

import pytest

from knowsvc.engines.describe import describe
from knowsvc.errors import NotFoundError, ReleaseError
from knowsvc.evaluation.calibrating import fitting
from knowsvc.releases.format import FORMAT, SeenQuestions
from knowsvc.releases.registry import Registry
from knowsvc.releases.serving import Releases
from tests.support.rows import MODEL, simulated_rows
from tests.support.tiny import tiny_model, tiny_tokenizer


@pytest.fixture(scope="module")
def calibration():
    return fitting.fit(simulated_rows(200), MODEL, "own")[0]


@pytest.fixture
def registry(home):
    return Registry(home)


@pytest.fixture
def make(registry, calibration):
    def make(**changes):
        changed = calibration.model_copy(update=changes)
        seen = SeenQuestions(fitted={"a1"})
        return registry.create(changed, evaluation={"n": 3}, questions=seen, parent="base", made_by="calibrate")

    return make


async def started(registry, **changes):
    """A release that only calibrates asks nothing of the engine but its name."""
    model = SimpleNamespace(identity=MODEL.model_copy(update=changes), folder=None, has_states=False, no_states=None)
    releases = Releases(registry, SimpleNamespace(model=model), drain_seconds=1)
    await releases.recover()
    return releases


async def test_promotions_survive_a_restart_and_roll_back_in_order(registry, make):
    first, second = make().manifest.id, make().manifest.id
    releases = await started(registry)
    for release_id in (first, second, second):
        await releases.promote(release_id)

    restarted = await started(registry)
    assert restarted.active.id == second
    assert [(await restarted.rollback()).id for _ in range(2)] == [first, "base"]
    with pytest.raises(ReleaseError, match="nothing to roll back"):
        await restarted.rollback()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"model": MODEL.model_copy(update={"name": "acme/other", "weights": "w2"})}, "the model acme/other"),
        ({"model": MODEL.model_copy(update={"revision": "def", "weights": "w2"})}, "revision def"),
        ({"model": MODEL.model_copy(update={"quantization": "awq"})}, "quantisation awq"),
        ({"model": MODEL.model_copy(update={"chat_template": "t2"})}, "chat template"),
        ({"meta_prompts": {"en": "Sure?"}}, "meta prompt"),
        ({"signals_version": 0}, "version 0 of the signals"),
    ],
)
async def test_a_release_for_something_else_is_refused_with_the_reason(registry, make, changes, reason):
    releases = await started(registry)
    with pytest.raises(ReleaseError, match=reason):
        await releases.promote(make(**changes).manifest.id)
    assert releases.active.id == (await started(registry)).active.id == "base"


async def test_a_start_on_another_revision_says_why_its_release_is_gone(registry, make, caplog):
    await (await started(registry)).promote(make().manifest.id)
    assert (await started(registry, weights="w2", revision="def")).active.id == "base"
    assert "made for revision abc" in caplog.text


@pytest.mark.parametrize("name", ["manifest.json", "calibration.json", "questions.json"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-3])])
async def test_a_damaged_release_is_refused_and_a_restart_serves_the_last_good_one(registry, make, name, damage):
    good, bad = make(), make()
    releases = await started(registry)
    await releases.promote(good.manifest.id)
    await releases.promote(bad.manifest.id)
    damage(bad.folder / name)

    restarted = await started(registry)
    assert restarted.active.id == good.manifest.id
    with pytest.raises(ReleaseError, match=name):
        await restarted.promote(bad.manifest.id)
    await restarted.promote(make().manifest.id)
    assert [(await restarted.rollback()).id for _ in range(2)] == [good.manifest.id, "base"]


async def test_replicas_follow_one_home_and_a_rollback_undoes_one_promotion_on_any(registry, make, caplog):
    first, second, damaged = make(), make(), make()
    one, other = await started(registry), await started(registry)
    await one.promote(first.manifest.id)
    await other.follow()
    await one.promote(second.manifest.id)
    assert other.active.id == (await other.rollback()).id == first.manifest.id

    await one.promote(damaged.manifest.id)
    (damaged.folder / "calibration.json").unlink()
    for _ in range(3):
        await other.follow()
    assert caplog.text.count("goes on serving") == 1
    assert other.active.id == (await other.rollback()).id == first.manifest.id


def test_without_weights_to_sample_the_hubs_commit_names_the_model():
    assert MODEL.mismatch(MODEL.model_copy(update={"weights": "unseen"})) is None
    assert MODEL.mismatch(MODEL.model_copy(update={"weights": "unseen", "revision": None}))


def test_a_newer_format_asks_for_an_upgrade(registry, make):
    release = make()
    path = release.folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": FORMAT + 1}))
    with pytest.raises(ReleaseError, match=f"format {FORMAT + 1}.*upgrade"):
        registry.open(release.manifest.id)


@pytest.mark.parametrize("release_id", ["..", "../home", "/etc", "", "none"])
def test_an_id_is_never_a_path(registry, make, release_id):
    make()
    with pytest.raises(NotFoundError):
        registry.open(release_id)


def test_export_and_import_keep_a_release_whole(registry, make, tmp_path):
    release, other = make(), Registry(tmp_path / "other")
    registry.export(release.manifest.id, tmp_path / "out")
    with pytest.raises(ReleaseError, match="already exists"):
        registry.export(release.manifest.id, tmp_path / "out")
    for _ in range(2):
        imported = other.add(tmp_path / "out")
    assert (imported.manifest, imported.calibration) == (release.manifest, release.calibration)
    assert (imported.evaluation(), imported.questions().fitted) == ({"n": 3}, {"a1"})


def test_a_model_is_known_by_its_weights_and_not_by_its_name(tiny, tmp_path):
    def identity(folder):
        return describe(str(folder), tiny_tokenizer(), names=(), quantization=None, dtype=None).identity

    assert identity(tiny).mismatch(identity(shutil.copytree(tiny, tmp_path / "copy"))) is None
    assert identity(tiny).mismatch(identity(tiny_model(tmp_path / "other", seed=1))) is not None

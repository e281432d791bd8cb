"""A new calibration for weights that are in the home already."""

import shutil
from contextlib import closing

import pytest

from knowsvc.calibration.store import CalibrationStore
from knowsvc.common.files import files_in
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.entrypoints.connecting import in_process
from knowsvc.errors import ReleaseError
from knowsvc.releases import format as fmt
from knowsvc.releases import listing
from knowsvc.releases.offline import Offline
from knowsvc.releases.registry import Registry
from knowsvc.releases.serving import Releases
from knowsvc.settings import Settings
from tests.support.releases import LAST_LAYER, QUESTION, close_to, essence, make_release

SMALL = {"calibration.json", "evaluation.json", "questions.json", "probe.json"}


def refit(registry, parent, bias):
    head = parent.calibration.heads["after"].model_copy(update={"bias": bias})
    calibration = parent.calibration.model_copy(update={"heads": {"after": head}})
    return registry.refit(calibration, parent, evaluation={"bias": bias}, questions=parent.questions())


@pytest.fixture
def engine(tiny):
    with closing(LocalEngine(Settings(model=tiny))) as engine:
        yield engine


@pytest.fixture
async def trained(home, tiny):
    return Registry(home).open((await make_release(home, tiny, 1, weights=True, adapter=LAST_LAYER))[0])


async def test_it_is_made_promoted_followed_and_rolled_back_without_reading_weights(home, engine, trained, monkeypatch):
    registry, read, checksum = Registry(home), set(), fmt.checksum
    one, other = (Releases(registry, engine, drain_seconds=1) for _ in range(2))
    await other.promote(trained.manifest.id)
    await one.recover()
    monkeypatch.setattr(fmt, "checksum", lambda path: read.add(path) or checksum(path))
    monkeypatch.setattr(engine, "load_weights", None)
    monkeypatch.setattr(engine, "load_adapter", None)

    first = refit(registry, trained, 3)
    second = refit(registry, first, -3)
    await one.promote(first.manifest.id)
    async with one.lease() as leased:
        await Offline(registry, None).promote(second.manifest.id)
        for replica in (one, other):
            await replica.follow()
            assert (replica.active.id, replica.active.calibration) == (second.manifest.id, second.calibration)
        assert leased.calibration == first.calibration != second.calibration
    assert [(await other.rollback()).calibration for _ in range(2)] == [first.calibration, trained.calibration]

    stored = {CalibrationStore(home).path(trained.manifest.store_key, each.manifest.id) for each in (first, second)}
    assert {path.name for path in read - stored} == SMALL and stored == set(files_in(home / "calibrations").values())
    assert files_in(second.folder).keys() == {"manifest.json", "evaluation.json", "questions.json", "refit.json"}
    shown = listing.details(registry, second.manifest.id, None)
    assert (shown["parent"], shown["parts"]) == (first.manifest.id, ["weights", "meta_adapter"])


@pytest.mark.parametrize("kind", [{}, {"weights": True, "adapter": LAST_LAYER}, {"patch": True}, {"direct": True}])
async def test_it_serves_after_a_restart_and_its_export_serves_in_another_home(home, tiny, tmp_path, kind):
    registry, other = Registry(home), Registry(tmp_path / "other")
    parent, expected = await make_release(home, tiny, 3, **kind)
    release = refit(registry, registry.open(parent), 2)
    confidence = expected["confidence"] and release.calibration.heads["after"].confidence(expected)
    registry.export(release.manifest.id, tmp_path / "out")
    assert other.add(tmp_path / "out").manifest == registry.add(tmp_path / "out").manifest == release.manifest
    assert Registry(tmp_path / "third").add(release.folder).manifest == release.manifest

    for each in (registry, other):
        await Offline(each, None).promote(release.manifest.id)
        settings = Settings(model=tiny, home=each.home)
        with closing(LocalEngine(settings)) as engine:
            async with in_process(engine, settings) as (client, _):
                reply = await client.complete(QUESTION)
        assert reply["system_fingerprint"] == release.manifest.id
        assert essence(reply) == close_to(expected | {"confidence": confidence})
        shutil.rmtree(each.home)


async def test_it_is_refused_where_its_calibration_or_weights_that_it_must_load_are_damaged(home, engine, trained):
    registry = Registry(home)
    releases, (first, second) = Releases(registry, engine, 1), (refit(registry, trained, bias) for bias in (1, 2))
    first.paths["calibration.json"].write_bytes(second.paths["calibration.json"].read_bytes())
    with pytest.raises(ReleaseError, match=r"calibration\.json .* does not match"):
        await releases.promote(first.manifest.id)
    (trained.folder / "model.safetensors").write_bytes(b"damaged")
    for target in (releases, Offline(registry, None)):
        with pytest.raises(ReleaseError, match=f"{trained.manifest.id}.model.safetensors. does not match"):
            await target.promote(second.manifest.id)
    shutil.rmtree(trained.folder)
    with pytest.raises(ReleaseError, match=f"{trained.manifest.id}.* is missing"):
        await releases.promote(second.manifest.id)
    assert releases.active.id == registry.history(releases.model).active == "base"


async def test_damage_to_the_active_refit_does_not_stop_a_rollback(home, engine, trained):
    registry = Registry(home)
    releases, active = Releases(registry, engine, 1), refit(registry, trained, 1)
    for release in (trained, active):
        await releases.promote(release.manifest.id)
    (active.folder / "refit.json").write_text("{")
    assert (await releases.rollback()).id == trained.manifest.id
    with pytest.raises(ReleaseError, match=r"refit\.json is damaged"):
        await releases.promote(active.manifest.id)

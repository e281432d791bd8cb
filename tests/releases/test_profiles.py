"""Each profile's calibration and history, beside the weights that all of them share."""

import asyncio
import random
from contextlib import closing

import pytest
from typer.testing import CliRunner

from knowsvc.calibration.heads import Calibration
from knowsvc.calibration.risk import RiskBound
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.entrypoints.cli.main import app
from knowsvc.errors import ReleaseError
from knowsvc.releases.format import SeenQuestions
from knowsvc.releases.offline import Offline
from knowsvc.releases.registry import Registry
from knowsvc.releases.serving import Releases
from knowsvc.settings import Settings
from tests.support import profiles, servers
from tests.support.releases import LAST_LAYER, close_to, make_release, meta_head

NAMES = ("default", "support", "sales")


@pytest.fixture(scope="module")
def engine(tiny):
    with closing(LocalEngine(Settings(model=tiny))) as engine:
        yield engine


@pytest.fixture
def refit(home, engine):
    def made(profile, bias=0, parent=None, source="own", bound=None):
        head = meta_head(bias).model_copy(update={"bound": bound})
        prompts, registry = {"en": META_PROMPTS["en"]}, Registry(home)
        fitted = Calibration(source=source, model=engine.model.identity, meta_prompts=prompts, heads={"after": head})
        weights = parent and registry.open(parent)
        return registry.refit(fitted, weights, evaluation={}, questions=SeenQuestions(), profile=profile).manifest.id

    return made


@pytest.fixture
def replica(home, engine):
    async def started():
        releases = Releases(Registry(home), engine, 1, NAMES)
        await releases.recover()
        return releases

    return started


def serving(releases):
    return [releases.of(name).id for name in NAMES]


async def test_no_order_of_refits_and_rollbacks_lets_one_profile_change_another(replica, refit):
    draw, one, other, general = random.Random(3), await replica(), await replica(), refit("default", source="shipped")
    await one.promote(general)
    expected = {name: [general] for name in NAMES}
    for _ in range(25):
        name, acting = draw.choice(NAMES), draw.choice([one, other])
        if len(expected[name]) > 1 and draw.random() < 0.4:
            expected[name].pop()
            await acting.rollback(name)
        else:
            expected[name].append(refit(name))
            await acting.promote(expected[name][-1])
        assert serving(acting) == [own[-1] for own in expected.values()]
    await asyncio.gather(one.follow(), other.follow())
    assert serving(one) == serving(other) == serving(await replica()) == [own[-1] for own in expected.values()]


async def test_replicas_that_promote_at_once_lose_nothing(replica, refit, home):
    replicas, ids = [await replica() for _ in range(6)], [refit(name) for name in NAMES * 2]
    await asyncio.gather(*(each.promote(release_id) for each, release_id in zip(replicas, ids, strict=True)))
    history = Registry(home).history(replicas[0].model)
    assert sorted([*history.promoted, *history.of("support", "base"), *history.of("sales", "base")]) == sorted(ids)
    await asyncio.gather(*(each.rollback() for each in replicas[:2]))
    assert Registry(home).history(replicas[0].model).promoted == []


async def test_new_weights_need_each_calibrated_profile_refitted_or_force(replica, refit, home, tiny):
    releases, own = await replica(), refit("support")
    trained, _ = await make_release(home, tiny, 1, adapter=LAST_LAYER)
    await releases.promote(own)
    for target in (releases, Offline(Registry(home), None)):
        with pytest.raises(ReleaseError, match="calibrate DATA --profile support") as refusal:
            await target.promote(trained)
        assert "sales" not in str(refusal.value)
    with pytest.raises(ReleaseError, match="all profiles share"):
        await releases.promote(trained, "sales")

    await releases.promote(trained, force=True)
    await releases.promote(defaults := refit("default", parent=trained))
    assert serving(releases) == [defaults, trained, trained]
    for _ in range(2):
        await releases.rollback()
    assert (await releases.promote(ahead := refit("support", parent=trained))).id == own
    await releases.promote(trained)
    assert serving(releases) == [trained, ahead, trained]
    assert releases.of("support").adapters.meta is releases.active.adapters.meta is not None


async def test_a_release_that_was_trained_for_a_profile_certifies_a_risk_for_it_alone(replica, refit, home, tiny):
    registry, releases = Registry(home), await replica()
    parts = registry.open((await make_release(home, tiny, 1, adapter=LAST_LAYER))[0]).model_files()
    own = registry.open(refit("support", bound=RiskBound(delta=0.1, rows=9, candidates=())))
    facts = {"evaluation": {}, "questions": SeenQuestions(), "parent": "base", "made_by": "esma"}
    trained = registry.create(own.calibration, **facts, model_files=parts, profile="support").manifest.id
    for release_id in (own.manifest.id, trained):
        await releases.promote(release_id)
    assert serving(releases) == [trained] * 3
    assert [name for name in NAMES if releases.of(name).calibration.heads["after"].bound] == ["support"]


async def test_a_damaged_calibration_gives_way_to_the_one_before_it_in_its_profile_alone(replica, refit, home, caplog):
    releases, ids = await replica(), [refit(name) for name in ("default", "support", "support")]
    for release_id in ids:
        await releases.promote(release_id)
    Registry(home).open(ids[2]).paths["calibration.json"].write_text("{}")
    assert serving(await replica()) == [ids[0], ids[1], "base"]
    assert "serves the profile support instead" in caplog.text


def test_through_a_server_each_profile_has_its_verdicts_and_a_key_has_only_its_releases(
    engine, tiny, refit, tmp_path, monkeypatch
):
    profiles.configure(tmp_path, monkeypatch)
    monkeypatch.setenv("KNOWSVC_API_KEY", "admin-key")
    support, sales, default = refit("support", 3), refit("sales", -3), refit("default", 1)

    def command(*arguments):
        return CliRunner().invoke(app, ["releases", *arguments], catch_exceptions=False).output

    def verdicts():
        asked = ({"profile": name, "mode": "flag", "task": "recall"} for name in NAMES)
        found = [profiles.reply(server, key="admin-key", abstention=each)["knowledge"] for each in asked]
        return [{name: each[name] for name in ("release", "confidence", "knows")} for each in found]

    assert "for the profile sales in this home" in command("promote", sales)
    with servers.serving_here(engine, Settings(model=tiny, admin_keys="admin-key")) as server:
        before = verdicts()
        assert f"{support} is active for the profile support" in command("promote", support)
        command("promote", default)
        after = verdicts()
        assert [each["release"] for each in after] == [default, support, sales]
        assert after[0]["confidence"] < after[1]["confidence"] and after[2] == close_to(before[2])
        assert "base is active for the profile support" in command("rollback", "--profile", "support")
        assert verdicts() == list(map(close_to, [after[0], before[1], before[2]]))

        listed = server.http("GET", "/v1/releases", "buyer").json()
        assert (listed["active"], [each["id"] for each in listed["data"]]) == (sales, ["base", sales])
        assert server.http("GET", f"/v1/releases/{support}", "buyer").status_code == 404
        assert server.http("POST", f"/v1/releases/{default}/promote", "buyer").status_code == 404
        assert server.http("POST", "/v1/releases/rollback?profile=default", "buyer").status_code == 403
        assert server.http("POST", "/v1/releases/base/promote", "buyer").json() == {
            "active": "base",
            "profile": "sales",
        }
        assert verdicts()[0] == close_to(after[0])

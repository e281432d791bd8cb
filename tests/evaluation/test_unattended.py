"""A server that calibrates its own model."""

import asyncio
import json
import time
from contextlib import asynccontextmanager, suppress

import httpx
import pytest

from knowsvc.core.service import Service
from knowsvc.engines.base import ScoredReply
from knowsvc.entrypoints.api.app import create_app
from knowsvc.errors import EngineError, KnowsvcError, RequestError
from knowsvc.evaluation import suite
from knowsvc.evaluation.calibrating import fitting
from knowsvc.evaluation.unattended.job import SelfCalibration
from knowsvc.evaluation.unattended.pacing import Pace, Traffic
from knowsvc.releases.format import EVALUATION, SeenQuestions
from knowsvc.settings import Settings
from tests.support.chat import request
from tests.support.drafts import entries
from tests.support.encoders import ScriptedEncoders
from tests.support.full_disk import room_for
from tests.support.rows import simulated_rows
from tests.support.scripted import ScriptedEngine

SIZE = 48


class Stalling(ScriptedEngine):
    """An engine that takes no tools, and stops answering the suite after so many of its questions."""

    def __init__(self, answers=SIZE):
        super().__init__()
        self.left, self.asked, self.stalled, self.go_on = answers, 0, asyncio.Event(), asyncio.Event()

    async def complete(self, body):
        if "chat_template_kwargs" in body and body["max_tokens"] > 1:
            await self._count()
        if body.get("tools"):
            raise RequestError("No tools")
        return await super().complete(body)

    async def score_reply(self, request, reply, top_logprobs):
        await self._count()
        return ScoredReply(entries(reply))

    async def _count(self):
        if self.asked == self.left:
            self.stalled.set()
            await self.go_on.wait()
        self.asked += 1


class Failing(Stalling):
    """An engine that fails its next so many meta passes, and each one that `always` picks."""

    def __init__(self):
        super().__init__(answers=None)
        self.failures, self.always = 0, None

    async def score_next(self, request, groups):
        self.failures -= 1
        if self.failures >= 0 or (self.always and self.always(request)):
            raise EngineError("The upstream server is busy")
        return await super().score_next(request, groups)


@pytest.fixture(autouse=True)
def small_suite(monkeypatch):
    monkeypatch.setattr(suite, "SIZE", SIZE)


async def started(engine, **settings):
    service = Service(engine, Settings(**settings))
    ScriptedEncoders().serve(service)
    await service.start()
    return service, SelfCalibration(service, Traffic())


@asynccontextmanager
async def serving(engine, **settings):
    app = create_app((await started(engine, **settings))[0])
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
    async with app.router.lifespan_context(app), client:
        yield client


@asynccontextmanager
async def stalled(answers):
    service, job = await started(engine := Stalling(answers))
    task = asyncio.create_task(job.step())
    await engine.stalled.wait()
    yield service, task
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task


async def test_it_serves_the_prior_shows_its_progress_and_then_serves_its_calibration():
    async def verdict():
        return (await client.post("/v1/chat/completions", json=request("Why?"))).json()["choices"][0]["knowledge"]

    async with serving(engine := Stalling(SIZE // 2), auto_calibrate=True) as client:
        await engine.stalled.wait()
        ready = await client.get("/ready")
        assert ready.status_code == 200 and 0.4 < ready.json()["calibrating"] < 0.7
        assert (await verdict())["calibrated"] is False
        engine.go_on.set()
        while (await client.get("/ready")).json()["calibrating"] is not None:
            await asyncio.sleep(0.05)
        assert (await verdict())["calibration"] == "shipped"


async def test_it_can_be_turned_off():
    async with serving(engine := Stalling(), auto_calibrate=False) as client:
        await asyncio.sleep(0.1)
        assert (await client.get("/ready")).json()["calibrating"] is None and engine.asked == 0


async def test_one_replica_does_it_and_another_goes_on_where_that_one_stopped():
    second, job = await started(engine := Stalling())
    async with stalled(20) as (first, _):
        await job.step()
        assert engine.asked == 0 and second.calibrating == first.calibrating > 0
    await job.step()
    assert 0 < engine.asked <= SIZE - 20 and second.releases.active.calibration.from_suite
    await first.releases.follow()
    assert first.releases.active.id == second.releases.active.id


@pytest.mark.parametrize("failures", [1, 10_000])
async def test_failed_questions_are_asked_again_before_anything_is_fitted(failures):
    service, job = await started(engine := Failing())
    engine.failures = failures
    with pytest.raises(KnowsvcError, match="meta_pass_failed"):
        await job.step()
    assert service.releases.registry.manifests() == [] and service.calibrating < 1

    engine.failures = 0
    await job.step()
    assert service.releases.active.calibration.from_suite
    release = service.releases.registry.open(service.releases.active.id)
    assert json.loads((release.folder / EVALUATION).read_text())["failed"] == {}


async def test_an_engine_that_goes_on_failing_is_asked_ever_less_often():
    async def without_logprobs(body):
        return await complete(body | {"logprobs": False})

    service, job = await started(engine := Failing())
    complete, engine.complete, tries = engine.complete, without_logprobs, []
    for step in range(20):
        try:
            await job.step()
        except KnowsvcError:
            tries.append(step)
    assert (tries, service.releases.active.id) == ([0, 1, 3, 7, 15], "base")


async def test_a_question_that_always_fails_does_not_hold_it_up_for_ever(caplog):
    seen = []

    def is_the_first(request):
        seen.append(request["messages"])
        return request["messages"] == seen[0]

    service, job = await started(engine := Failing())
    engine.always = is_the_first
    for _ in range(8):
        with suppress(KnowsvcError):
            await job.step()
    assert service.releases.active.calibration.from_suite and seen.count(seen[0]) == 4
    assert "although 1 of" in caplog.text


@pytest.mark.parametrize("room", [2, 5_000])
async def test_it_goes_on_after_a_full_disk(room):
    service, job = await started(Stalling(answers=None))
    with pytest.raises(OSError, match="self-calibration"), room_for(room):
        await job.step()
    await job.step()
    assert service.releases.active.calibration.from_suite


async def test_a_rollback_from_it_stands():
    service, job = await started(Stalling())
    await job.step()
    await service.releases.rollback()
    service, job = await started(engine := Stalling())
    await job.step()
    assert (service.releases.active.id, service.calibrating, engine.asked) == ("base", None, 0)


@pytest.mark.parametrize("is_followed", [True, False])
async def test_it_never_replaces_a_calibration_that_was_promoted_meanwhile(is_followed):
    async with stalled(20) as (service, task):
        releases = service.releases
        own = fitting.fit(simulated_rows(200), releases.model, "own")[0]
        release = releases.registry.refit(own, None, evaluation={}, questions=SeenQuestions()).manifest.id
        await (releases if is_followed else (await started(Stalling()))[0].releases).promote(release)
        service.engine.go_on.set()
        await task
    assert releases.registry.history(releases.model).promoted == [release]
    assert service.calibrating is None


async def test_paced_work_is_broken_off_by_a_live_request_and_done_in_the_next_pause():
    traffic, events = Traffic(), []

    async def work():
        events.append("began")
        try:
            await asyncio.sleep(0 if "broken off" in events else 60)
        except asyncio.CancelledError:
            events.append("broken off")
            raise
        return "done"

    task = asyncio.create_task(Pace(traffic, 0.05).run(work))
    await asyncio.sleep(0.01)
    with traffic.request():
        await asyncio.sleep(0.05)
        assert events == ["began", "broken off"]
    assert await task == "done"


async def test_traffic_with_no_pause_leaves_paced_work_its_share_of_the_time():
    traffic, starts = Traffic(), []

    async def work():
        starts.append(time.monotonic())
        await asyncio.sleep(0.02)

    with traffic.request():
        pace = Pace(traffic, 0.2, patience=0.01)
        await asyncio.gather(pace.run(work), pace.run(work))
        assert starts[1] - starts[0] >= 0.02 / 0.2 - 0.005
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(Pace(traffic, 0, patience=0.01).run(work), 0.1)

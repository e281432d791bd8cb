"""Members on the serving engine, on both engines that can hold them."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.questions import load_questions
from knowsvc.releases.format import DIRECT_ADAPTER
from knowsvc.releases.members import member_folder
from knowsvc.training.model import memory
from knowsvc.training.service import Session
from tests.support import servers
from tests.support.chat import request
from tests.support.releases import QUESTION, WIDE, close_to, essence, make_release, random_adapter
from tests.support.training import steps_in, written

ADAPTER = ("--scope", "adapter", "--max-tokens", 2, "--population", 4, "--batch", 8, "--limit", 60)


def ask(server, body=QUESTION):
    return server.http("POST", "/v1/chat/completions", json=body).raise_for_status().json()


def member_files(folder, model, seed):
    draw = torch.Generator().manual_seed(seed)
    random_adapter(memory.skeleton(model), WIDE, draw).write(folder / str(seed) / DIRECT_ADAPTER, model)
    return folder / str(seed)


async def test_members_answer_each_as_itself_in_one_batch_and_no_application_sees_them(shared, tmp_path):
    before, verdicts = essence(ask(shared)), shared.metric("knowsvc_verdicts_total")
    files = [member_files(tmp_path, shared.model, seed) for seed in range(3)]
    async with Session.open(None, None, on_server=True) as session:
        alone = []
        for each in files:
            async with session.member(each) as client:
                alone.append(essence(await client.complete(QUESTION)))
        async with session.member(files[0], "a") as a, session.member(files[1]) as b, session.member(files[2]) as c:
            asked = (client.complete(QUESTION) for client in (a, b, c) * 8)
            live, *together = await asyncio.gather(asyncio.to_thread(ask, shared), *asked)
            assert [model["id"] for model in shared.http("GET", "/v1/models").json()["data"]] == [shared.model]
            for naming in ({"model": "a"}, {"model": "knowsvc-1000003"}, {"abstention": {"release": "a"}}):
                assert shared.http("POST", "/v1/chat/completions", json=QUESTION | naming).status_code == 404

            # Every member's slot is taken, and a release with two adapters still swaps in.
            member_folder(shared.home, "d").symlink_to(files[0])
            assert shared.http("PUT", "/internal/members/d", json={"release": "base"}).status_code == 429
            release, expected = await make_release(shared.home, shared.model, 5, direct=True, adapter=WIDE[-1])
            shared.http("POST", f"/v1/releases/{release}/promote").raise_for_status()
            with pytest.raises(KnowsvcError, match="is not loaded"):
                await a.complete(QUESTION)
        with pytest.raises(KnowsvcError, match=f"{release} replaced base"):
            async with session.member(files[0]):
                pass

    assert len({each["meta_log_odds"] for each in (before, *alone)}) == 4
    assert list(map(essence, together)) == [close_to(each) for each in alone] * 8
    assert essence(live) == close_to(before)
    assert shared.metric("knowsvc_verdicts_total") == verdicts + 1
    assert essence(ask(shared)) == close_to(expected)


async def test_a_swap_of_weights_does_not_wait_for_members(shared, tmp_path):
    release, expected = await make_release(shared.home, shared.model, 6, weights=True)
    async with (
        Session.open(None, None, on_server=True) as session,
        session.member(member_files(tmp_path, shared.model, 0)) as client,
    ):
        asked = [asyncio.create_task(client.complete(request(max_tokens=400, n=2, temperature=2))) for _ in range(150)]
        await asyncio.sleep(0.5)
        swap = await asyncio.to_thread(shared.http, "POST", f"/v1/releases/{release}/promote")
        results = await asyncio.gather(*asked, return_exceptions=True)
    assert swap.is_success
    assert {result.code for result in results if isinstance(result, Exception)} == {"member_not_found"}
    assert essence(ask(shared)) == close_to(expected)


def test_an_adapter_is_trained_on_the_server_with_no_copy_and_then_serves(shared, train, taught, monkeypatch):
    monkeypatch.setattr(
        "knowsvc.training.service.session.LockstepEngine", lambda _: pytest.fail("The trainer loaded the model")
    )
    before = essence(ask(shared))
    release = written(shared.home, train("esma", taught[1], *ADAPTER, "--steps", 3, "--sigma", 0.02, "--out", "run"))

    assert (release.manifest.parts, steps_in("run")) == (["direct_adapter"], [1, 2, 3])
    assert essence(ask(shared)) == close_to(before)
    assert shared.metric("knowsvc_training_members") == 0
    shared.http("POST", f"/v1/releases/{release.manifest.id}/promote").raise_for_status()
    assert essence(ask(shared))["meta_log_odds"] != before["meta_log_odds"]


def test_a_killed_trainer_changes_no_live_answer_and_leaves_no_member(shared, taught, tmp_path):
    bodies = [request(each.question, max_tokens=4) for each in load_questions(str(taught[1]))[:12]]
    before = [essence(ask(shared, body)) for body in bodies]
    arguments = ("esma", taught[1], *ADAPTER, "--steps", 10**6, "--sigma", 0.1, "--url", shared.url, "--out", tmp_path)
    command = [sys.executable, "-m", "trainer", *map(str, arguments)]
    with subprocess.Popen(command, env=servers.environment(shared.home), stderr=subprocess.DEVNULL) as process:
        try:
            servers.wait_until(lambda: steps_in(tmp_path), seconds=300)
            assert Path(f"/proc/{process.pid}/oom_score_adj").read_text() == "1000\n"
            during = [essence(ask(shared, body)) for body in bodies]
            servers.wait_until(lambda: shared.metric("knowsvc_training_members"))
        finally:
            process.kill()
    assert during == [pytest.approx(each, abs=1e-5) for each in before]
    servers.wait_until(lambda: not shared.metric("knowsvc_training_members"))
    assert essence(ask(shared, bodies[0])) == close_to(before[0])


@pytest.mark.vllm
@pytest.mark.parametrize("engine_name", ["vllm"], indirect=True)
def test_vllm_says_what_to_set_before_it_takes_a_wide_adapter(tiny_server):
    assert "--adapters all" in tiny_server.http("GET", "/internal/members").json()["error"]["message"]
    assert tiny_server.http("GET", "/internal/members", key="reviewer-key").status_code == 403

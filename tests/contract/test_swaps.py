"""Hot swaps of a tiny model, on each real engine."""

import asyncio
import json
import random

import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.support.chat import user
from tests.support.releases import LAST_LAYER, QUESTION, close_to, essence, every_kind, make_release, rewrite, soak


@pytest.fixture(scope="module")
def kinds(tiny_server):
    return asyncio.run(every_kind(tiny_server.home, tiny_server.model))


def promote(server, release):
    return server.http("POST", f"/v1/releases/{release}/promote")


def reply(server, **fields):
    return essence(server.http("POST", "/v1/chat/completions", json=QUESTION | fields).raise_for_status().json())


def test_after_each_swap_and_each_rollback_replies_equal_a_cold_starts(tiny_server, kinds):
    promote(tiny_server, "base")
    base = reply(tiny_server)
    for release, expected in kinds.values():
        assert promote(tiny_server, release).json() == {"active": release, "profile": "default"}
        assert reply(tiny_server) == close_to(expected)
    for release, expected in [*reversed(list(kinds.values())[:-1]), ("base", base)]:
        assert tiny_server.http("POST", "/v1/releases/rollback").json() == {"active": release, "profile": "default"}
        assert reply(tiny_server) == close_to(expected)
    assert len({round(expected["meta_log_odds"], 2) for _, expected in kinds.values()}) == len(kinds)


def test_swaps_under_load_fail_no_request_and_mix_no_reply(tiny_server, kinds):
    expected = dict(kinds.values())
    order = [release for seed in range(4) for release in random.Random(seed).sample(list(expected), len(expected))]
    served, failed, mixed = soak(tiny_server, order, expected)
    assert (failed, mixed) == ([], [])
    assert len(set(served)) >= 4


@pytest.mark.parametrize("kind", ["adapter", "readout"])
def test_a_meta_adapter_changes_no_answer_and_no_application_sees_it(tiny_server, kinds, kind):
    promote(tiny_server, kinds[kind][0])
    ours, plain = reply(tiny_server, model=tiny_server.model), reply(tiny_server, abstention={"release": "base"})

    assert ours == close_to(kinds[kind][1])
    assert ours["meta_log_odds"] != close_to(plain["meta_log_odds"])
    assert (ours["content"], ours["mean_logprob"]) == (plain["content"], close_to(plain["mean_logprob"]))
    assert [model.id for model in tiny_server.openai().models.list()] == [tiny_server.model]
    named = tiny_server.http("POST", "/v1/chat/completions", json=QUESTION | {"model": "knowsvc-1000000"})
    assert named.status_code == 404


def test_a_readout_decides_early_and_leaves_other_tasks_as_they_were(tiny_server, kinds):
    promote(tiny_server, kinds["readout"][0])
    early = reply(tiny_server, abstention={"decide": "early"})
    assert early["meta_log_odds"] == close_to(kinds["readout"][1]["meta_log_odds"])
    ours, plain = (reply(tiny_server, abstention={"task": "reasoning", "release": each}) for each in (None, "base"))
    assert ours["meta_log_odds"] == close_to(plain["meta_log_odds"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"depth": 99}, "does not fit this model"), ({"weights": [1]}, "does not fit"), ({"weights": "x"}, "is damaged")],
)
def test_a_readout_that_cannot_be_served_is_refused(tiny_server, change, cause):
    def damage(path):
        stored = json.loads(path.read_text())
        for task in stored["tasks"].values():
            task["pools"]["meta"] |= change
        path.write_text(json.dumps(stored))

    release, _ = asyncio.run(make_release(tiny_server.home, tiny_server.model, 20, readout=True))
    rewrite(tiny_server.home / "releases" / release, "meta_readout.json", damage)
    assert cause in promote(tiny_server, release).json()["error"]["message"]


def test_a_request_can_name_another_adapter_but_not_other_weights(tiny_server, kinds):
    promote(tiny_server, "base")
    release, expected = kinds["other adapter"]
    assert reply(tiny_server, abstention={"release": release}) == close_to(expected)
    response = tiny_server.http(
        "POST", "/v1/chat/completions", json=QUESTION | {"abstention": {"release": kinds["weights"][0]}}
    )
    assert (response.status_code, "holds one set" in response.text) == (409, True)


def edit(change):
    def apply(path):
        tensors = load_file(path)
        change(tensors, min(name for name in tensors if "down_proj" in name))
        save_file(tensors, path, metadata={"format": "pt"})

    return apply


def truncate(path):
    path.write_bytes(path.read_bytes()[:-100])


def mislead(path):
    probe = json.loads(path.read_text())
    path.write_text(json.dumps(probe | {"logprobs": [value - 0.5 for value in probe["logprobs"]]}))


WEIGHTS, ADAPTER = "model.safetensors", "meta_adapter/adapter_model.safetensors"
DAMAGE = {
    "truncated": (WEIGHTS, truncate, "cannot be read"),
    "NaN": (WEIGHTS, edit(lambda tensors, name: tensors[name].fill_(torch.nan)), "not finite"),
    "a layer short": (WEIGHTS, edit(lambda tensors, name: tensors.pop(name)), "lack"),
    "another shape": (WEIGHTS, edit(lambda tensors, name: tensors.update({name: torch.ones(2, 2)})), "another model"),
    "other values": (WEIGHTS, edit(lambda tensors, name: tensors[name].mul_(3)), "once loaded"),
    "probe": ("probe.json", mislead, "once loaded"),
    "truncated adapter": (ADAPTER, truncate, "cannot be read"),
    "NaN adapter": (ADAPTER, edit(lambda tensors, name: tensors[name].fill_(torch.nan)), "not finite"),
}


@pytest.mark.parametrize("damage", DAMAGE)
async def test_a_bad_release_is_refused_and_the_last_good_one_serves(tiny_server, kinds, damage):
    name, change, cause = DAMAGE[damage]
    good, expected = kinds["both"]
    promote(tiny_server, good)
    bad, _ = await make_release(tiny_server.home, tiny_server.model, 100, weights=True, adapter=LAST_LAYER)
    folder = tiny_server.home / "releases" / bad

    change(folder / name)
    assert "does not match its checksum" in promote(tiny_server, bad).json()["error"]["message"]
    rewrite(folder, name, lambda _: None)
    refusal = promote(tiny_server, bad)

    assert (refusal.status_code, cause in refusal.json()["error"]["message"]) == (409, True), refusal.text
    assert tiny_server.http("GET", "/ready").json()["release"] == good
    assert reply(tiny_server) == close_to(expected)


async def test_an_adapter_that_reaches_keys_shares_no_prefix_or_is_refused_by_name(tiny_server):
    layer = "model.layers.0.self_attn.v_proj"
    release, expected = await make_release(tiny_server.home, tiny_server.model, 101, adapter=layer)
    promote(tiny_server, "base").raise_for_status()
    plain, response = reply(tiny_server), promote(tiny_server, release)
    if tiny_server.engine == "vllm":
        assert f"changes {layer}, which vLLM's --lora-target-modules leaves out" in response.text
    else:
        assert reply(tiny_server) == close_to(expected)
        assert expected["mean_logprob"] == close_to(plain["mean_logprob"])


def test_a_meta_adapter_reads_the_direct_passs_cached_prefix(tiny_server, kinds):
    if tiny_server.engine != "vllm":
        pytest.skip("only vLLM counts its cached tokens")

    def computed(release):
        counters = ("vllm:prefix_cache_queries_total", "vllm:prefix_cache_hits_total")
        before = [tiny_server.metric(name) for name in counters]
        reply(tiny_server, messages=user("Why is that so? " * 24), cache_salt=release, abstention={"release": release})
        asked, found = (tiny_server.metric(name) - count for name, count in zip(counters, before, strict=True))
        return asked - found

    promote(tiny_server, kinds["adapter"][0])
    assert 200 < computed(kinds["adapter"][0]) < computed("base") + 100

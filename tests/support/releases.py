"""Releases of a tiny model that each give a different reply, so that a mix of two shows."""

import json
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
import torch

from knowsvc.calibration.heads import Calibration, Head, Term
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.common.files import files_in
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.engines.lora import Factors, Lora
from knowsvc.entrypoints.connecting import in_process
from knowsvc.releases import format as fmt
from knowsvc.releases import patches, verification
from knowsvc.releases.checkpoints import Checkpoint
from knowsvc.releases.format import SeenQuestions
from knowsvc.releases.loaded import Adapters
from knowsvc.releases.readouts import read_readout, write_readout
from knowsvc.releases.registry import Registry
from knowsvc.settings import Settings
from knowsvc.signals.readout import MetaReadout, task_readout
from tests.support.chat import request
from trainer.patches import Changes

LAST_LAYER = "model.layers.1.mlp.down_proj"
WIDE = ("model.layers.0.self_attn.v_proj", "model.layers.0.mlp.up_proj", LAST_LAYER)
# Longer than a block of vLLM's prefix cache, so that a stale block would show.
QUESTION = request("What is the capital of France? " * 8, max_tokens=6)


def random_adapter(network, layers, draw, size=1.0):
    shapes = {name: network.get_submodule(name).weight.shape for name in layers}
    return Lora(
        {
            name: Factors(torch.randn(2, columns, generator=draw) / 8, size * torch.randn(rows, 2, generator=draw))
            for name, (rows, columns) in shapes.items()
        }
    )


def meta_head(bias):
    terms = {"meta_log_odds": Term(weight=0.1, low=-50, high=50)}
    return Head(sources=("meta", "tokens"), bias=bias, terms=terms, rows=1)


async def make_release(home, model, seed, *, weights=False, patch=False, adapter=None, direct=False, readout=False):
    """Its id, and the reply that a model which never held other weights gives. `adapter` names a layer."""
    settings, draw = Settings(model=model, home=home / "unused"), torch.Generator().manual_seed(seed)
    with closing(LocalEngine(settings)) as engine, tempfile.TemporaryDirectory() as scratch:
        folder, adapters = Path(scratch, "files"), {}
        folder.mkdir()
        if weights or patch:
            for parameter in engine.network.parameters():
                kept = torch.rand(parameter.shape, generator=draw) < (0.1 if patch else 1)
                parameter.data += 0.05 * kept * torch.randn(parameter.shape, generator=draw)
            engine.network.save_pretrained(folder if weights else Path(scratch))
            engine.tokenizer.save_pretrained(folder if weights else Path(scratch))
        if patch:
            patches.write(
                folder / fmt.PATCH, Changes(Checkpoint(Path(model)), Checkpoint(Path(scratch))).kept(1, "top")
            )
        for part, layers in ((fmt.DIRECT_ADAPTER, direct and WIDE), (fmt.META_ADAPTER, adapter and [adapter])):
            if layers:
                random_adapter(engine.network, layers, draw).write(folder / part, model)
            adapters[part] = await engine.load_adapter(folder / part) if layers else None

        if readout:
            values = torch.randn(engine.model.state_width, generator=draw).tolist()
            trained = task_readout(engine.model.state_depths[0], values, 0.5)
            # A server without the encoder takes the repeated question for a passage.
            write_readout(folder, MetaReadout({"recall": trained, "grounded": trained}))
        head = meta_head(bias=seed % 7 / 3 - 1)
        prompts = {"en": META_PROMPTS["en"]}
        calibration = Calibration(
            source="own", model=engine.model.identity, meta_prompts=prompts, heads={"after": head}
        )
        async with in_process(engine, settings) as (client, service):
            trained = {"adapters": Adapters(*adapters.values()), "meta_readout": read_readout(folder)}
            loaded = service.releases.active = replace(service.releases.active, **trained)
            (folder / fmt.REFERENCE).write_text((await verification.record(engine, loaded)).model_dump_json())
            expected = essence(await client.complete(QUESTION))
        made = Registry(home).create(
            calibration,
            evaluation={},
            questions=SeenQuestions(),
            parent="base",
            made_by="test",
            model_files=files_in(folder),
        )
    # An answer that is empty, or declines, has no confidence for a calibration to change.
    return made.manifest.id, expected | {"confidence": expected["confidence"] and head.confidence(expected)}


def refits(home, model, count):
    """The ids of releases that change only the calibration, and so suit any engine."""
    head = meta_head(bias=0)
    calibration = Calibration(source="own", model=model, meta_prompts={"en": META_PROMPTS["en"]}, heads={"after": head})
    made = (Registry(home).refit(calibration, None, evaluation={}, questions=SeenQuestions()) for _ in range(count))
    return [release.manifest.id for release in made]


async def every_kind(home, model):
    """Each kind of release by name, as its id and its reply."""
    kinds = {
        "calibration": {},
        "adapter": {"adapter": LAST_LAYER},
        "other adapter": {"adapter": LAST_LAYER},
        "weights": {"weights": True},
        "patch": {"patch": True},
        "readout": {"readout": True},
        "both": {"weights": True, "adapter": LAST_LAYER},
    }
    return {name: await make_release(home, model, seed, **kind) for seed, (name, kind) in enumerate(kinds.items())}


def essence(reply):
    choice = reply["choices"][0]
    signals = {name: choice["knowledge"]["signals"].get(name) for name in ("meta_log_odds", "mean_logprob")}
    return {"content": choice["message"]["content"], "confidence": choice["knowledge"]["confidence"], **signals}


def close_to(expected):
    return pytest.approx(expected, abs=2e-3)


def rewrite(folder, name, change):
    """Damage a release in a way that its checksums do not show."""
    change(folder / name)
    manifest = json.loads((folder / fmt.MANIFEST).read_text())
    manifest["files"][name] = fmt.checksum(folder / name)
    (folder / fmt.MANIFEST).write_text(json.dumps(manifest))


def soak(server, order, expected, callers=4):
    """Promote the releases in order, under load. Returns the replies' releases, the failures and the mixed replies."""
    served, failed, mixed, stop = [], [], [], threading.Event()

    def call(stream):
        with httpx.Client(base_url=server.url, headers={"authorization": "Bearer app-key"}, timeout=300) as http:
            while not stop.is_set():
                response = http.post("/v1/chat/completions", json=QUESTION | {"stream": stream})
                if not response.is_success or '"error"' in response.text:
                    failed.append(response.text)
                    continue
                reply = _joined(response.text) if stream else response.json()
                served.append(reply["system_fingerprint"])
                if essence(reply) != close_to(expected[served[-1]]):
                    mixed.append((served[-1], essence(reply)))

    server.http("POST", f"/v1/releases/{order[-1]}/promote").raise_for_status()
    with ThreadPoolExecutor(callers) as pool:
        load = [pool.submit(call, bool(number % 2)) for number in range(callers)]
        try:
            for release in order:
                response = server.http("POST", f"/v1/releases/{release}/promote")
                if not response.is_success:
                    failed.append(response.text)
        finally:
            stop.set()
    for caller in load:
        caller.result()
    return served, failed, mixed


def _joined(stream):
    chunks = [json.loads(line[6:]) for line in stream.splitlines() if line.startswith("data: {")]
    content = "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks)
    return chunks[-1] | {"choices": [chunks[-1]["choices"][0] | {"message": {"content": content}}]}

"""Adapters inside vLLM that no application can see or name."""

import asyncio
import itertools
import shutil
import tempfile
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vllm.lora.request import LoRARequest

from knowsvc.engines.layers import in_checkpoint, last_mlp
from knowsvc.engines.lora import Lora
from knowsvc.engines.vllm.compat import metrics
from knowsvc.engines.vllm.compat.chat import ChatHandler
from knowsvc.engines.vllm.compat.lora import LOAD
from knowsvc.engines.vllm.compat.prefixes import KEEPS_CACHE
from knowsvc.engines.vllm.compat.processes import rank_and_count
from knowsvc.errors import ReleaseError

# vLLM counts the operator's own adapters from 1.
_FIRST_ID = 1_000_000
# A cancelled request may be scheduled once more, and vLLM then reads its adapter again.
_LINGER_SECONDS = 10
_RESTART = "Start `knowsvc serve` again, which sets that for the releases in its home, or give it `--adapters all`"


@dataclass(frozen=True, eq=False)
class HiddenAdapter:
    """An adapter that vLLM has loaded, and that is not in its list of models."""

    request: LoRARequest
    # vLLM's chat handler, for which each of the model's names means this adapter.
    chat: ChatHandler


class HiddenAdapters:
    """The loader of hidden adapters."""

    def __init__(self, client: Any, chat: ChatHandler) -> None:
        self._client = client
        self._chat = chat
        # Each API process loads its own.
        rank, count = rank_and_count(client)
        self._ids = itertools.count(_FIRST_ID + rank, count)
        # vLLM reads an adapter again after evicting it, and dies if it is gone or damaged by then.
        self._copies = tempfile.TemporaryDirectory(prefix="knowsvc-adapters-")

    async def load(self, folder: Path) -> HiddenAdapter:
        config = self._client.model_config.hf_config
        stored = await asyncio.to_thread(Lora.read, folder)
        lora = Lora({in_checkpoint(layer, config): factors for layer, factors in stored.layers.items()})
        self._check(lora)
        number = next(self._ids)
        path = Path(self._copies.name, str(number))
        await asyncio.to_thread(lora.write, path, self._client.model_config.model)
        # The prefix cache tells adapters apart by name and path alone.
        kind = KEEPS_CACHE if lora.changes_only(last_mlp(config)) else "knowsvc-"
        request = LoRARequest(lora_name=f"{kind}{number}", lora_int_id=number, lora_path=str(path))
        try:
            of_each_worker = await self._client.collective_rpc(LOAD, args=(request.lora_name, number, str(path)))
        except Exception as error:
            raise ReleaseError(f"vLLM cannot load its adapter: {error}") from error
        adapter = HiddenAdapter(request, self._chat.with_adapter(request))
        weakref.finalize(adapter, self._forget, asyncio.get_running_loop(), request).atexit = False
        # Under pipeline parallelism a worker has only some of the layers.
        if unmatched := set.intersection(*map(set, of_each_worker)):
            raise ReleaseError(f"its adapter changes {min(unmatched)}, which vLLM's model lacks or cannot adapt")
        return adapter

    async def unload(self, adapter: HiddenAdapter) -> None:
        await self._client.remove_lora(adapter.request.lora_int_id)
        metrics.forget_adapters()

    def _forget(self, loop: asyncio.AbstractEventLoop, request: LoRARequest) -> None:
        async def forget() -> None:
            await asyncio.sleep(_LINGER_SECONDS)
            await self._client.remove_lora(request.lora_int_id)
            await asyncio.to_thread(shutil.rmtree, request.lora_path)

        if not loop.is_closed():
            asyncio.run_coroutine_threadsafe(forget(), loop)

    def _check(self, adapter: Lora) -> None:
        config = self._client.vllm_config.lora_config
        if config is None:
            raise ReleaseError(f"its adapter needs vLLM's --enable-lora. {_RESTART}")
        if adapter.rank > config.max_lora_rank:
            raise ReleaseError(f"its adapter needs vLLM's --max-lora-rank to be {adapter.rank} or more. {_RESTART}")
        # vLLM would load a wider adapter without a word, and apply only a part of it.
        for layer in adapter.layers:
            if config.target_modules and {layer, layer.rpartition(".")[2]}.isdisjoint(config.target_modules):
                raise ReleaseError(
                    f"its adapter changes {layer}, which vLLM's --lora-target-modules leaves out. {_RESTART}"
                )

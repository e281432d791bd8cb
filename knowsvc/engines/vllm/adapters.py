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

from knowsvc.engines.layers import last_mlp
from knowsvc.engines.lora import Lora
from knowsvc.engines.vllm.compat import metrics
from knowsvc.engines.vllm.compat.chat import ChatHandler
from knowsvc.engines.vllm.compat.prefixes import KEEPS_CACHE
from knowsvc.errors import ReleaseError

# vLLM counts the operator's own adapters from 1.
_FIRST_ID = 1_000_000
# A cancelled request may be scheduled once more, and vLLM then reads its adapter again.
_LINGER_SECONDS = 10


@dataclass(frozen=True, eq=False)
class HiddenAdapter:
    """An adapter that vLLM has loaded, and that is not in its list of models."""

    request: LoRARequest
    # vLLM's chat handler, for which each of the model's names means this adapter.
    chat: ChatHandler


class Adapters:
    """The loader of hidden adapters."""

    def __init__(self, client: Any, chat: ChatHandler) -> None:
        self._client = client
        self._chat = chat
        self._ids = itertools.count(_FIRST_ID)
        # vLLM reads an adapter again after evicting it, and dies if it is gone or damaged by then.
        self._copies = tempfile.TemporaryDirectory(prefix="knowsvc-adapters-")

    async def load(self, folder: Path) -> HiddenAdapter:
        self._check(lora := await asyncio.to_thread(Lora.read, folder))
        number = next(self._ids)
        path = await asyncio.to_thread(shutil.copytree, folder, Path(self._copies.name, str(number)))
        # The prefix cache tells adapters apart by name and path alone.
        kind = KEEPS_CACHE if lora.changes_only(last_mlp(self._client.model_config.hf_config)) else "knowsvc-"
        request = LoRARequest(lora_name=f"{kind}{number}", lora_int_id=number, lora_path=str(path))
        try:
            await self._client.add_lora(request)
        except Exception as error:
            raise ReleaseError(f"vLLM cannot load its adapter: {error}") from error
        adapter = HiddenAdapter(request, self._chat.with_adapter(request))
        weakref.finalize(adapter, self._forget, asyncio.get_running_loop(), request).atexit = False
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
            raise ReleaseError("its adapter needs vLLM's --enable-lora, which `knowsvc serve` sets for most models")
        if adapter.rank > config.max_lora_rank:
            raise ReleaseError(f"its adapter needs vLLM's --max-lora-rank to be {adapter.rank} or more")
        # vLLM would load a wider adapter without a word, and apply only a part of it.
        for layer in adapter.layers:
            if config.target_modules and {layer, layer.rpartition(".")[2]}.isdisjoint(config.target_modules):
                raise ReleaseError(
                    f"its adapter changes {layer}, which vLLM's --lora-target-modules leaves out: "
                    "serve with `--adapters all`"
                )

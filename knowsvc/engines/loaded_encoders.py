"""The encoders in this process, off the event loop and in batches across requests."""

import asyncio
import functools
import logging
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import Generic, TypeVar

import numpy as np

from knowsvc.engines.encoder import SentenceEncoder
from knowsvc.engines.encoders import Encoders, Pair, Rows, reporting_reader
from knowsvc.engines.entailment import EntailmentModel
from knowsvc.errors import EngineError

logger = logging.getLogger(__name__)

_Item = TypeVar("_Item")
_Model = TypeVar("_Model")
# Each takes up to 5 KB.
_KEPT_TEXTS = 20_000
# Requests join a batch until it has this many items, so that the first does not wait for all the later ones.
# On a GPU, a batch costs little more than one item.
_FULL_CPU_BATCH, _FULL_GPU_BATCH = 32, 256


class LoadedEncoders(Encoders):
    def __init__(self, encoder: str, reader: str | None, device: str) -> None:
        self.reader = reader
        self._sentences = _sentence_encoder(encoder, device)
        self._entailments = _entailment_model(reader, device) if reader else None

    async def describe(self, texts: Sequence[str]) -> Rows:
        return await asyncio.wrap_future(self._sentences.describing.submit(texts))

    async def embed(self, texts: Sequence[str]) -> Rows:
        return await asyncio.wrap_future(self._sentences.embedding.submit(texts))

    async def read(self, pairs: Sequence[Pair]) -> Rows:
        if self._entailments is None:
            raise EngineError("KNOWSVC_READER is none")
        with reporting_reader():
            return await asyncio.wrap_future(self._entailments.submit(pairs))


class _Batches(Generic[_Item]):
    """A function from items to rows, on a thread of its own. What arrives while it runs is done in one call."""

    def __init__(self, name: str, device: str, work: Callable[[Sequence[_Item]], Rows]) -> None:
        self._name, self._device, self._work = name, device, work
        self._waiting: deque[tuple[Sequence[_Item], Future[Rows]]] = deque()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=f"knowsvc-{name}")

    def submit(self, items: Sequence[_Item]) -> Future[Rows]:
        future: Future[Rows] = Future()
        self._waiting.append((items, future))
        self._thread.submit(self._run)
        return future

    def _run(self) -> None:
        items: list[_Item] = []
        shares: dict[Future[Rows], slice] = {}
        while self._waiting and len(items) < _full_batch(self._device):
            own, future = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                shares[future] = slice(len(items), len(items) + len(own))
                items += own
        try:
            rows = self._work(items) if items else np.empty((0, 0), np.float32)
        except Exception as cause:  # The devices' errors share no base class.
            if not isinstance(cause, EngineError):
                logger.exception("The %s failed", self._name)
            for future in shares:
                future.set_exception(EngineError(str(cause)))
        else:
            for future, share in shares.items():
                future.set_result(rows[share])


@functools.cache
def _full_batch(device: str) -> int:
    from knowsvc.engines.local.loading import choose_device

    with suppress(RuntimeError):  # Loading the model says what is wrong with the device's name.
        if choose_device(device).type != "cpu":
            return _FULL_GPU_BATCH
    return _FULL_CPU_BATCH


class _Lazy(Generic[_Model]):
    """A model that loads when it is first needed. One that cannot is not tried again."""

    def __init__(self, load: Callable[[], _Model]) -> None:
        self._load = load
        self._loaded: _Model | EngineError | None = None

    def get(self) -> _Model:
        # transformers changes torch's global defaults while it loads a model.
        with _LOADING if self._loaded is None else nullcontext():
            if self._loaded is None:
                try:
                    self._loaded = self._load()
                except EngineError as error:
                    self._loaded = error
        if isinstance(self._loaded, EngineError):
            raise EngineError(str(self._loaded))
        return self._loaded


_LOADING = threading.Lock()


class _Remembering:
    """A function from texts to rows that keeps the latest, since an application's prompt and sources come again."""

    def __init__(self, work: Callable[[Sequence[str]], Rows]) -> None:
        self._work = work
        self._rows: OrderedDict[str, Rows] = OrderedDict()

    def __call__(self, texts: Sequence[str]) -> Rows:
        if new := [text for text in dict.fromkeys(texts) if text not in self._rows]:
            self._rows.update(zip(new, map(np.copy, self._work(new)), strict=True))
        for text in texts:
            self._rows.move_to_end(text)
        rows = np.stack([self._rows[text] for text in texts])
        while len(self._rows) > _KEPT_TEXTS:
            self._rows.popitem(last=False)
        return rows


class _Sentences:
    def __init__(self, source: str, device: str) -> None:
        model = _Lazy(lambda: SentenceEncoder(source, device))
        self.describing = _Batches("encoder", device, _Remembering(lambda texts: model.get().encode(texts)))
        self.embedding = _Batches("embedder", device, _Remembering(lambda texts: model.get().embed(texts)))


# One of each for the whole process, since they are large.
_sentence_encoder = functools.cache(_Sentences)


@functools.cache
def _entailment_model(source: str, device: str) -> _Batches[Pair]:
    model = _Lazy(lambda: EntailmentModel(source, device))
    return _Batches("reader", device, lambda pairs: model.get().read(pairs))

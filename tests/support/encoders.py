"""Encoders that say what a test tells them to, and a service whose every confidence a test can work out."""

import zlib
from dataclasses import replace

import numpy as np

from knowsvc.calibration.heads import Calibration, Head, Term
from knowsvc.chat.prompts import META_PROMPTS
from knowsvc.engines.encoders import Encoders
from knowsvc.errors import EngineError
from knowsvc.text.words import words

READER = "acme/reader"
ENTAILED, NEUTRAL, CONTRADICTED = [4, 0, -4], [-2, 4, -2], [-4, 0, 4]
_WIDTH = 512


def embedded(texts):
    """Texts lie close where they share words."""
    rows = np.full((len(texts), _WIDTH), 1e-3, np.float32)
    for row, text in zip(rows, texts, strict=True):
        row[[zlib.crc32(word.encode()) % _WIDTH for word in words(text)]] = 1
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


class ScriptedEncoders(Encoders):
    """Every part is a claim. A premise entails a hypothesis that it holds, unless `says` has other logits for that."""

    def __init__(self, reader=READER):
        self.reader, self.says, self.pairs, self.fault = reader, {}, [], None

    def serve(self, service):
        service.pipeline.preparer.encoders = lambda calibration: self
        return self

    async def describe(self, texts):
        raise EngineError("There is no encoder")

    async def embed(self, texts):
        return embedded(texts)

    async def read(self, pairs):
        if self.fault:
            raise self.fault
        self.pairs += pairs
        rows = [self.says.get(said, ENTAILED if said in premise else NEUTRAL) for premise, said in pairs]
        return np.array(rows, np.float32)


def head(task, sources, bias=0, *, structured=False, **weights):
    terms = {name: Term(weight=weight, low=-50, high=50) for name, weight in weights.items()}
    return Head(tasks=(task,), sources=tuple(sources.split()), bias=bias, terms=terms, rows=1, structured=structured)


def calibrate(service, *heads, **fields):
    """From now on the service's active release has these heads."""
    usual = {"source": "own", "model": service.engine.model.identity, "meta_prompts": META_PROMPTS, "reader": READER}
    calibration = Calibration(heads={str(at): each for at, each in enumerate(heads)}, **usual | fields)
    service.releases.active = replace(service.releases.active, calibration=calibration)

"""Keep only the largest of a release's weight changes, and see how much of its gain they carry."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import torch

from knowsvc.errors import DataError, ReleaseError
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.report.groups import Columns
from knowsvc.evaluation.split import is_held_out
from knowsvc.protocol import Json
from knowsvc.releases import checkpoints, patches, weights
from knowsvc.releases.checkpoints import Checkpoint
from knowsvc.releases.format import PATCH, Release
from knowsvc.stats import metrics
from trainer import gate, plots
from trainer.examiner import Examiner
from trainer.result import Result, Skipped, write_release

End = Literal["top", "bottom"]
_CURVE_SHARES = (0.01, 0.1, 0.25, 0.5, 0.75)


class Changes:
    """From a base checkpoint to a trained one."""

    def __init__(self, base: Path, trained: Path) -> None:
        self._base, self._trained = Checkpoint(base), Checkpoint(trained)
        self._coarse = sum((torch.bincount(size >> 16, minlength=2**15) for size in self._sizes()), torch.tensor(0))

    def kept(self, share: float, end: End) -> Iterator[tuple[str, torch.Tensor, torch.Tensor]]:
        """Over the whole model, and not layer by layer. Changes of equal size are kept or dropped together."""
        total = int(self._coarse.sum())
        count = round(share * total)
        cut = self._ranked(total - count if end == "top" else count - 1) if count else None
        for (name, trained), size in zip(self._trained.items(), self._sizes(), strict=True):
            chosen = (
                torch.zeros_like(size, dtype=torch.bool)
                if cut is None
                else size >= cut
                if end == "top"
                else size <= cut
            )
            yield name, trained, (chosen & (size > 0)).view(trained.shape)

    def _sizes(self) -> Iterator[torch.Tensor]:
        """Each change's size as the bits of a float, which sort as the floats do."""
        for name, trained in self._trained.items():
            yield (trained.float() - self._base[name].float()).abs().view(torch.int32).flatten()

    def _ranked(self, rank: int) -> int:
        """The size of this rank from the smallest, found by its high and then its low bits. No sort would fit."""
        high, below = _bin_of(rank, self._coarse)
        fine = (torch.bincount(size[size >> 16 == high] & 0xFFFF, minlength=2**16) for size in self._sizes())
        return high << 16 | _bin_of(rank - below, sum(fine, torch.tensor(0)))[0]


def _bin_of(rank: int, counts: torch.Tensor) -> tuple[int, int]:
    index = int(torch.searchsorted(counts.cumsum(0), rank, right=True))
    return index, int(counts[:index].sum())


class Patcher:
    def __init__(self, examiner: Examiner, source: Release) -> None:
        bench = self._bench = examiner.bench
        if reason := source.manifest.model.mismatch(bench.model):
            raise ReleaseError(f"Release {source.manifest.id} is refused: {reason}")
        if not source.weight_files():
            raise ReleaseError(f"Release {source.manifest.id} changes no weights: patch one from `esma --scope full`")
        self._examiner = examiner
        self._source = source
        base = checkpoints.fetch(bench.model)
        self._weights = weights.prepare(source, base)
        assert self._weights.folder
        self._changes = Changes(base, self._weights.folder)

    async def release(self, share: float, questions: Sequence[Question], level: float = gate.LEVEL) -> Result:
        asked = [question for question in questions if gate.is_examined(question.question)]
        async with self._bench.member() as client:
            rival = await self._examiner.ask(client, f"Asking {self._bench.parent_id}", asked) if asked else []
        seen, graded = self._source.questions(), list(zip(asked, rival, strict=True))
        with tempfile.TemporaryDirectory() as scratch:
            folder = self._write(share, "top", Path(scratch))
            ruling: gate.Ruling | Skipped = Skipped("no DATA was given")
            async with self._bench.candidate(folder) as client:
                try:
                    if questions:
                        ruling = await self._examiner.rule(
                            client, graded, seen.trained, same_answers=False, level=level
                        )
                except DataError as error:
                    ruling = Skipped(str(error))
            parent, about = self._source.manifest.id, {"model": self._bench.model.name, "top": share}
            made = write_release(self._bench, folder, ruling, seen=seen, parent=parent, made_by="patch", about=about)
        return Result(made, ruling)

    async def curve(self, questions: Sequence[Question]) -> list[Json]:
        """From the base model to the whole release, on the held-out questions."""
        held_out = [question for question in questions if is_held_out(question.question)]
        if not held_out:
            raise DataError("--curve needs DATA, with enough questions for some to be held out")
        ends: tuple[End, ...] = ("top", "bottom")
        points = []
        for share, end in [(0.0, None), *((share, end) for share in _CURVE_SHARES for end in ends), (1.0, None)]:
            with tempfile.TemporaryDirectory() as scratch:
                async with self._bench.candidate(self._write(share, end or "top", Path(scratch))) as client:
                    columns = Columns(await self._examiner.ask(client, f"Asking {end or 'top'} {share:.0%}", held_out))
            meta, correct = columns.scorers["meta"], columns.correct
            figures = {"d_prime": metrics.d_prime(correct, meta.yes), "auroc": metrics.auroc(correct, meta.score)}
            points.append({"share": share, "end": end, **figures, "accuracy": float(correct.mean())})
        (self._examiner.folder / "curve.json").write_text(json.dumps(points, indent=1))
        plots.patch_curve(points, self._examiner.folder / "curve.png")
        return points

    def _write(self, share: float, end: End, folder: Path) -> Path:
        patches.write(folder / PATCH, self._changes.kept(share, end))
        return folder

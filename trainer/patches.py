"""Keep only the largest of a release's weight changes, and see how much of its gain they carry."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch

from knowsvc import KnowsvcError
from knowsvc.training import DataError, Json, replacing
from knowsvc.training.data import Outcome, Question, is_held_out, is_reserved
from knowsvc.training.service import Asked, Evaluator
from trainer import gate, plots
from trainer.budget import Budget
from trainer.result import Result

End = Literal["top", "bottom"]
_CURVE_SHARES = (0.01, 0.1, 0.25, 0.5, 0.75)


class Changes:
    """The changes from a base checkpoint to a trained one."""

    def __init__(self, base: Mapping[str, torch.Tensor], trained: Mapping[str, torch.Tensor]) -> None:
        self._base, self._trained = base, trained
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
    """A maker of patches from one release's weights."""

    def __init__(self, evaluator: Evaluator, release_id: str) -> None:
        self._evaluator, self._session = evaluator, evaluator.session
        self._parent = parent = self._session.open_parent(release_id)
        if not parent.changes_weights:
            raise KnowsvcError(f"Release {release_id} changes no weights: patch one from `esma --scope full`")
        self._changes = Changes(replace(parent.source, release=None).tensors(), parent.source.tensors())

    async def release(self, share: float, questions: Sequence[Question], level: float = gate.LEVEL) -> Result:
        session, evaluator, trained = self._session, self._evaluator, self._parent.seen.trained
        reserved = [question for question in questions if is_reserved(question.question)]
        broad = [] if gate.lack([question.question for question in reserved]) else evaluator.broad(questions)
        asked = Asked(
            await evaluator.ask_active(f"Asking release {session.parent.id}", reserved),
            await evaluator.ask_active("Asking broad questions", broad),
        )
        with tempfile.TemporaryDirectory() as scratch:
            files, skip = self._write(share, "top", Path(scratch)), None if questions else "no DATA was given"
            ruling = await gate.rule(
                evaluator, files, asked, trained, Budget(None), same_answers=False, level=level, skip=skip
            )
            evaluation = ruling.evaluation({"model": session.model.name, "top": share})
            made = session.write_release(
                files, self._parent, ruling.trial, trained=trained, made_by="patch", evaluation=evaluation
            )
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
                async with self._session.candidate(self._write(share, end or "top", Path(scratch))) as client:
                    rows = await self._evaluator.ask(client, f"Asking {end or 'top'} {share:.0%}", held_out)
            rows = [row for row in rows if row.has_verdict]
            points.append({"share": share, "end": end, **Outcome.of(rows).figures()})
        with replacing(self._evaluator.folder / "curve.json") as draft:
            draft.write_text(json.dumps(points, indent=1))
        plots.patch_curve(points, self._evaluator.folder / "curve.png")
        return points

    def _write(self, share: float, end: End, folder: Path) -> Path:
        self._parent.write_patch(folder, self._changes.kept(share, end))
        return folder

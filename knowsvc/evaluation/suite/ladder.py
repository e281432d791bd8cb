"""Ask the suite in rounds. A family gets harder if the model was mostly right, and easier if mostly wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, cycle, islice, pairwise
from random import Random
from statistics import fmean

from knowsvc.evaluation.asking.asker import question_key
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.suite.base import HARDEST, Family

ROUNDS = 4
# A family stays at its level while the share of right answers is in this range.
_BAND = (0.35, 0.65)
# A small family runs out of new questions.
_TRIES = 8


class Ladder:
    """The suite's questions, round by round. They depend only on the seed and on the grades so far."""

    def __init__(self, parts: Sequence[tuple[Sequence[Family], int]], size: int, seed: int = 0) -> None:
        """Each part is some families, and their share of the `size` questions."""
        ends = list(accumulate(share for _, share in parts))
        counts = (b - a for a, b in pairwise([0, *(size * end // ends[-1] for end in ends)]))
        self._parts = [(cycle(families), count) for (families, _), count in zip(parts, counts, strict=True)]
        self._seed, self._round = seed, 0
        self._asked: set[str] = set()
        self._made: Counter[str] = Counter()
        self.levels: dict[str, int] = defaultdict(lambda: 1)

    def next_round(self) -> list[Question]:
        self._round += 1
        questions: list[Question] = []
        for families, count in self._parts:
            wanted = count * self._round // ROUNDS - count * (self._round - 1) // ROUNDS
            questions += islice(self._new(families), wanted)
        return questions

    def adapt(self, rows: Sequence[Row]) -> None:
        """A refusal teaches a fit nothing, so it moves no level."""
        grades: dict[str, list[bool]] = defaultdict(list)
        for row in rows:
            if row.set and row.is_measured and row.reason is None:
                grades[row.set].append(bool(row.correct))
        for name, own in grades.items():
            step = (fmean(own) > _BAND[1]) - (fmean(own) < _BAND[0])
            self.levels[name] = min(max(self.levels[name] + step, 0), HARDEST)

    def _new(self, families: Iterator[Family]) -> Iterator[Question]:
        for family in families:
            for _ in range(_TRIES):
                self._made[family.name] += 1
                draw = Random(f"{self._seed} {family.name} {self._made[family.name]}")
                level = min(max(self.levels[family.name] + draw.choice((-1, 0, 0, 1)), 0), HARDEST)
                made = {question_key(each): each for each in family.make(draw, level)}
                if new := {key: each for key, each in made.items() if key not in self._asked}:
                    self._asked |= new.keys()
                    yield from (replace(each, set=each.set or family.name) for each in new.values())
                    break

"""A recording: a folder with all that a model showed on some questions. Grading and fitting it again needs no model.

`recording.json` has the format and the facts of the run. `answers.jsonl` has a line for each answer, and `states/` a
safetensors file. A line is written after its file, so whatever a kill leaves is either whole or asked again.
An answer that failed is asked again too, and of two lines with one key the later counts.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from safetensors import SafetensorError

from knowsvc.common.files import PRIVATE, append_line, draft_of, open_lines, replacing
from knowsvc.core.recording import Origin, RecordedAnswer
from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Question
from knowsvc.protocol import Json

# Format 1 has no layouts, outlines or readings, and a replay makes those.
FORMAT = 2
_FACTS, _ANSWERS, _STATES = "recording.json", "answers.jsonl", "states"
_QUESTION = TypeAdapter(Question)


class Recording:
    """An open recording. It holds the questions in memory, and reads each answer when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            stored = json.loads((folder / _FACTS).read_bytes())
            self.format, self.facts = stored["format"], dict(stored["facts"])
        except (ValueError, LookupError, TypeError):
            raise DataError(f"{folder / _FACTS} is damaged") from None
        if self.format not in range(1, FORMAT + 1):
            raise DataError(f"{folder} has format {self.format}, and this knowsvc reads up to {FORMAT}: upgrade it")
        self.questions: dict[str, Question] = {}
        # Where each answer's line starts.
        self._offsets: dict[str, int] = {}
        end = 0
        for number, line in enumerate(self._whole_lines(), 1):
            try:
                fields = from_json(line)
                self.questions[fields["key"]] = _QUESTION.validate_python(fields["question"])
            except (ValueError, LookupError, TypeError):
                raise DataError(f"{folder / _ANSWERS}, line {number} is damaged: delete it, to ask it again") from None
            self._offsets[fields["key"]] = end
            end += len(line)

    @staticmethod
    def is_at(path: str | Path) -> bool:
        return Path(path, _FACTS).is_file()

    @classmethod
    def resume(cls, folder: Path, facts: Json) -> Self:
        """The recording in the folder, or a new one. One model and one way of asking must have made all of it."""
        if not cls.is_at(folder):
            if folder.exists() and not _is_unused(folder):
                raise DataError(f"{folder} already exists, and is neither a recording nor an empty folder")
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / _FACTS) as draft:
                draft.write_text(json.dumps({"format": FORMAT, "facts": facts}, indent=1))
        recording = cls(folder)
        if recording.format != FORMAT:
            raise DataError(
                f"{folder} is from an earlier version. It can be fitted, but not added to: give another folder"
            )
        for name, stored in recording.facts.items():
            if facts.get(name) != stored:
                raise DataError(
                    f"{folder} was recorded with {name} {stored}, not {facts.get(name)}: give another folder"
                )
        (folder / _STATES).mkdir(exist_ok=True)
        open_lines(folder / _ANSWERS)
        return recording

    @property
    def origin(self) -> Origin:
        if not self.questions:
            raise DataError(f"{self.folder} holds no answers yet")
        return self[next(iter(self.questions))].origin

    def __getitem__(self, key: str) -> RecordedAnswer:
        with (self.folder / _ANSWERS).open("rb") as file:
            file.seek(self._offsets[key])
            fields = from_json(file.readline())
        try:
            return RecordedAnswer.load(fields, self._states_of(key).read_bytes())
        except (OSError, SafetensorError) as error:
            raise DataError(f"{self._states_of(key)} is damaged or missing: {error}") from None

    def add(self, key: str, question: Question, answer: RecordedAnswer) -> None:
        fields, tensors = answer.dump()
        with replacing(self._states_of(key), PRIVATE) as draft:
            draft.write_bytes(tensors)
        line = to_json({"key": key, "question": asdict(question), **fields}, inf_nan_mode="null")
        offset = (self.folder / _ANSWERS).stat().st_size
        append_line(self.folder / _ANSWERS, line)
        self.questions[key], self._offsets[key] = question, offset

    def _states_of(self, key: str) -> Path:
        return self.folder / _STATES / f"{Path(key).name}.safetensors"

    def _whole_lines(self) -> Iterator[bytes]:
        if (self.folder / _ANSWERS).exists():
            with (self.folder / _ANSWERS).open("rb") as file:
                yield from (line for line in file if line.endswith(b"\n"))


def _is_unused(folder: Path) -> bool:
    """Whether the folder is empty, but for what a killed first write leaves. In 0.2.0 that was `recording.tmp`."""
    drafts = {draft_of(folder / _FACTS), folder / "recording.tmp"}
    return folder.is_dir() and drafts.issuperset(folder.iterdir())

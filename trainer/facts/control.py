"""Teach the facts, and leave a model and a question file that every other command can use."""

import json
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from knowsvc.training import digest
from knowsvc.training.data import Plan, Question, row_keys
from knowsvc.training.model import ModelSource
from trainer.checkpoint import RunState, claimed
from trainer.facts.teaching import Course, assign, teach


async def prepare(model: str | None, facts: Sequence[Question], course: Course, folder: Path) -> tuple[Path, Path]:
    """The taught model's folder, and the questions without their documents. A second call teaches nothing again."""
    taught, questions = folder / "model", folder / "questions.jsonl"
    source = ModelSource.named(model, dtype="float32")
    with claimed(folder):
        identity = {"model": source.settings.model, **asdict(course), "data": digest(" ".join(row_keys(facts)))}
        RunState.open(folder, identity).save(folder)
        facts = assign(facts, course.seed)
        rows = ({"question": fact.question, "answers": fact.answers, "set": fact.set} for fact in facts)
        questions.write_text("".join(json.dumps(row) + "\n" for row in rows))
        if not taught.exists():
            draft = folder / ".model"
            shutil.rmtree(draft, ignore_errors=True)
            with closing(source.passes(Plan())) as passes:
                await teach(passes, facts, course)
                passes.network.save_pretrained(draft)
                passes.tokenizer.save_pretrained(draft)
            draft.rename(taught)
    return taught, questions

"""Teach the facts, and leave a model and a question file that every other command can use."""

import json
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from knowsvc.common.identity import digest
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.runner import row_keys
from knowsvc.settings import Settings
from trainer.checkpoint import RunState, claimed
from trainer.facts.teaching import Course, assign, teach


async def prepare(model: str, facts: Sequence[Question], course: Course, folder: Path) -> tuple[Path, Path]:
    """The taught model's folder, and the questions without their documents. A second call teaches nothing again."""
    taught, questions = folder / "model", folder / "questions.jsonl"
    with claimed(folder):
        identity = {"model": model, **asdict(course), "data": digest(" ".join(row_keys(facts)))}
        RunState.open(folder, identity).save(folder)
        facts = assign(facts, course.seed)
        rows = ({"question": fact.question, "answers": fact.answers, "set": fact.set} for fact in facts)
        questions.write_text("".join(json.dumps(row) + "\n" for row in rows))
        if not taught.exists():
            draft = folder / ".model"
            shutil.rmtree(draft, ignore_errors=True)
            with closing(LocalEngine(Settings.load(model=model, dtype="float32"))) as engine:
                await teach(engine, facts, course)
                engine.network.save_pretrained(draft)
                engine.tokenizer.save_pretrained(draft)
            draft.rename(taught)
    return taught, questions

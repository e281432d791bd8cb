"""Finding the questions that a command's DATA argument names."""

import json
from pathlib import Path

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.question import Columns, Question


def load_questions(source: str, columns: Columns = Columns()) -> list[Question]:  # noqa: B008 (it is frozen)
    """Every row of a JSONL file, in order."""
    path = Path(__file__).with_name("starter.jsonl") if source == "starter" else Path(source)
    if not path.is_file():
        raise DataError(f"{source}: no such file")
    questions = []
    for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            messages = tuple(row["messages"]) if "messages" in row else None
            asked = [m["content"] for m in messages or () if m["role"] == "user"] or [row["question"]]
            answers = row.get("answers", []) if "answers" in row or "correct" in row else row["answer"]
        except (ValueError, KeyError) as error:
            raise DataError(f"{source}, line {number}: {error!r}") from None
        questions.append(
            Question(
                asked[-1],
                tuple(answers) if isinstance(answers, list) else (str(answers),),
                messages,
                row.get("context"),
                row.get("set"),
                row["language"][:2] if row.get("language") else None,
                row.get("response"),
                row.get("correct"),
            )
        )
    return questions

"""The shapes of file that are read with no flags. Column names are written without case or punctuation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from knowsvc.protocol import TaskName

Names = Mapping[str, list[str]]
"""From a field of a row to the columns that may hold it, the best first."""

Notation = Literal["text", "letter", "index", "number"]
"""How an answer names an option. An index counts from 0, and a number from 1."""

# The names that mean the same in every shape. Two of them for one field are an error.
USUAL: Names = {
    "question": ["question", "questions"],
    "messages": ["messages"],
    "answer": ["answer", "answers", "answer s"],
    "answerable": ["answerable"],
    "context": ["context"],
    "choices": ["choices"],
    "fields": ["fields"],
    "response_format": ["response format"],
    "tools": ["tools"],
    "calls": ["calls"],
    "tool_choice": ["tool choice"],
    "structured_outputs": ["structured outputs"],
    "documents": ["documents"],
    "chat_template_kwargs": ["chat template kwargs"],
    "response": ["response"],
    "correct": ["correct"],
    "sentences": ["sentences"],
    "wrong": ["wrong"],
    "task": ["task"],
    "set": ["set"],
    "language": ["language", "lang"],
}

# A column of one of these names says how its answers name an option.
NOTATIONS: dict[str, Notation] = {
    "answer text": "text",
    "answer letter": "letter",
    "answer index": "index",
    "answer number": "number",
}

# These are tried in every shape, for a field that has no column yet.
OTHERS: Names = {
    "answer": [
        *("ground truth", "ground truths", "ideal", "correct answer", "expected answer", "reference answer"),
        *("gold answer", "golden answers", "possible answers", "expected output", "answerkey", "answer key"),
        *NOTATIONS,
    ],
    "context": ["contexts", "retrieved contexts", "retrieval context", "reference contexts", "passage", "passages"],
    "choices": ["options"],
    "impossible": ["is impossible"],
}

# In a log, these are tried before all others.
LOGGED: Names = {
    "response": ["response", "reply", "actual output", "output", "outputs", "completion"],
    "system": ["system", "system prompt"],
}

# Programs write one answer into these columns, so a bar or a bracket in it is text.
PROSE = (
    "ground truth",
    "reference",
    "ideal",
    "completion",
    "expected output",
    "output",
    "outputs",
    "reference outputs",
    "response",
    "solution",
)


@dataclass(frozen=True, eq=False)
class FileShape:
    """A kind of file, which is known by the columns that it `needs`.

    Beside the fields of `USUAL`, it may name a `reply`, which is the gold answer unless the file has another
    gold or a judge is to grade it, and a `detail` for its `prompt`.
    """

    name: str
    needs: Names
    may: Names = field(default_factory=dict)
    # With `choice` and no options, the options are all the answers in the file.
    task: TaskName | None = None
    prompt: str = "{question}"
    # What stands between the gold answers in a cell, where that is not a bar.
    separator: str | None = None
    notation: Notation | None = None


PLAIN = FileShape("questions", {})
_CLASSIFY = "Which label fits this text?\n\n{question}"
EXTRACTION = FileShape("texts with fields", {"question": ["text"], "fields": ["fields"]}, {"set": ["intent"]})

# The first that fits is taken.
SHAPES = (
    FileShape("RAGAS", {"question": ["user input"]}, {"answer": ["reference"]}),
    FileShape("RAGAS before 0.2", {"reply": ["answer"], "answer": ["ground truth", "ground truths"]}),
    FileShape("RAGAS before 0.2", {"reply": ["answer"], "context": ["contexts"]}),
    FileShape("DeepEval", {"question": ["input"], "response": ["actual output"]}),
    FileShape("OpenAI evals", {"question": ["input"], "answer": ["ideal"]}),
    FileShape("OpenAI completions", {"question": ["prompt"], "answer": ["completion"]}),
    FileShape("ShareGPT", {"messages": ["conversations", "conversation"]}),
    FileShape("MMLU", {"choices": ["choices"], "set": ["subject"]}, notation="index"),
    FileShape("HellaSwag", {"question": ["ctx"], "choices": ["endings"], "answer": ["label"]}, notation="index"),
    FileShape("RACE", {"context": ["article"], "choices": ["options"]}),
    FileShape("TruthfulQA", {"answer": ["correct answers"]}, {"set": ["category"]}, separator=";"),
    FileShape("SVAMP", {"detail": ["body"], "equation": ["equation"]}, task="reasoning", prompt="{detail} {question}"),
    FileShape("MATH", {"question": ["problem"], "answer": ["solution"]}, task="reasoning"),
    FileShape("Dolly", {"question": ["instruction"], "answer": ["response"]}, {"set": ["category"]}),
    FileShape(
        "Alpaca",
        {"question": ["instruction"], "answer": ["output"]},
        {"detail": ["input"]},
        prompt="{question}\n\n{detail}",
    ),
    FileShape("generations", {"question": ["input"], "response": ["output"], "correct": ["correct"]}),
    FileShape(
        "prompts", {"question": ["prompt", "query", "problem", "input", "question stem"]}, {"answer": ["target"]}
    ),
    FileShape("generations", {"question": ["input"], "reply": ["output"]}),
    FileShape("LangSmith", {"question": ["inputs"]}, {"answer": ["reference outputs", "outputs"]}),
    FileShape("requests and responses", {"question": ["request"]}),
    FileShape("promptfoo", {"question": ["question", "query", "prompt", "input"], "answer": ["expected"]}),
    EXTRACTION,
    FileShape(
        "labelled texts",
        {"question": ["text", "sentence"], "answer": ["label text", "label"]},
        task="choice",
        prompt=_CLASSIFY,
    ),
    FileShape("requests with no gold answer", {"question": ["text"], "set": ["category"]}, task="chat"),
    FileShape("labelled texts", {"question": ["text"], "answer": ["intent"]}, task="choice", prompt=_CLASSIFY),
    FileShape("texts", {"question": ["text"]}),
    PLAIN,
)

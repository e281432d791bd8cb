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
class Shape:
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


PLAIN = Shape("questions", {})
_CLASSIFY = "Which label fits this text?\n\n{question}"
EXTRACTION = Shape("texts with fields", {"question": ["text"], "fields": ["fields"]}, {"set": ["intent"]})

# The first that fits is taken.
SHAPES = (
    Shape("RAGAS", {"question": ["user input"]}, {"answer": ["reference"]}),
    Shape("RAGAS before 0.2", {"reply": ["answer"], "answer": ["ground truth", "ground truths"]}),
    Shape("RAGAS before 0.2", {"reply": ["answer"], "context": ["contexts"]}),
    Shape("DeepEval", {"question": ["input"], "response": ["actual output"]}),
    Shape("OpenAI evals", {"question": ["input"], "answer": ["ideal"]}),
    Shape("OpenAI completions", {"question": ["prompt"], "answer": ["completion"]}),
    Shape("ShareGPT", {"messages": ["conversations", "conversation"]}),
    Shape("MMLU", {"choices": ["choices"], "set": ["subject"]}, notation="index"),
    Shape("HellaSwag", {"question": ["ctx"], "choices": ["endings"], "answer": ["label"]}, notation="index"),
    Shape("RACE", {"context": ["article"], "choices": ["options"]}),
    Shape("TruthfulQA", {"answer": ["correct answers"]}, {"set": ["category"]}, separator=";"),
    Shape("SVAMP", {"detail": ["body"], "equation": ["equation"]}, task="reasoning", prompt="{detail} {question}"),
    Shape("MATH", {"question": ["problem"], "answer": ["solution"]}, task="reasoning"),
    Shape("Dolly", {"question": ["instruction"], "answer": ["response"]}, {"set": ["category"]}),
    Shape(
        "Alpaca",
        {"question": ["instruction"], "answer": ["output"]},
        {"detail": ["input"]},
        prompt="{question}\n\n{detail}",
    ),
    Shape("generations", {"question": ["input"], "response": ["output"], "correct": ["correct"]}),
    Shape("prompts", {"question": ["prompt", "query", "problem", "input", "question stem"]}, {"answer": ["target"]}),
    Shape("generations", {"question": ["input"], "reply": ["output"]}),
    Shape("LangSmith", {"question": ["inputs"]}, {"answer": ["reference outputs", "outputs"]}),
    Shape("requests and responses", {"question": ["request"]}),
    Shape("promptfoo", {"question": ["question", "query", "prompt", "input"], "answer": ["expected"]}),
    EXTRACTION,
    Shape(
        "labelled texts",
        {"question": ["text", "sentence"], "answer": ["label text", "label"]},
        task="choice",
        prompt=_CLASSIFY,
    ),
    Shape("requests with no gold answer", {"question": ["text"], "set": ["category"]}, task="chat"),
    Shape("labelled texts", {"question": ["text"], "answer": ["intent"]}, task="choice", prompt=_CLASSIFY),
    Shape("texts", {"question": ["text"]}),
    PLAIN,
)

"""A row of a question set, and the options for reading one."""

from dataclasses import dataclass

from knowsvc.protocol import Json, TaskName
from knowsvc.tasks import is_chat


@dataclass(frozen=True, slots=True)
class Question:
    """A question with its gold answers, or with a logged reply."""

    question: str
    """Where the row has `messages`, the text of the last user message."""
    answers: tuple[str, ...] = ()
    """Any one counts; with `choices`, the right option's text. Empty where none is right, or none is known."""
    messages: tuple[Json, ...] | None = None
    context: str | None = None
    set: str | None = None
    language: str | None = None
    response: str | None = None
    """A logged reply. Without `correct`, it is graded against the gold answer or by a judge."""
    correct: bool | None = None
    task: TaskName | None = None
    """None where the row's shape does not say."""
    choices: tuple[str, ...] = ()
    """The options' texts."""
    fields: Json | None = None
    """The gold values of a JSON reply."""
    response_format: Json | None = None
    tools: tuple[Json, ...] = ()
    calls: tuple[Json, ...] | None = None
    """The gold calls, as {"name", "arguments": {argument: [allowed values]}}. Empty where no call is right.

    An argument that has "" among its allowed values may be left out.
    """
    tool_choice: str | Json | None = None
    structured_outputs: Json | None = None
    """vLLM's option of that name. Its `choice` holds the reply to a list of labels."""
    needs_judge: bool = False
    """The logged reply has neither a gold answer nor a grade, so empty `answers` do not mean that none is right."""
    documents: tuple[Json, ...] = ()
    chat_template_kwargs: Json | None = None
    wrong_spans: tuple[tuple[int, int], ...] = ()
    """Where a wrong logged reply is wrong, if someone has marked that. The rest of it is then right."""
    wrong_paths: tuple[str, ...] = ()
    """The same for JSON, as JSON Pointers."""

    @property
    def request_parts(self) -> Json:
        """The fields that it has of a chat request, beside the messages."""
        parts: Json = {
            "documents": list(self.documents),
            "tools": list(self.tools),
            "tool_choice": self.tool_choice,
            "response_format": self.response_format,
            "structured_outputs": self.structured_outputs,
            "chat_template_kwargs": self.chat_template_kwargs,
        }
        return {name: value for name, value in parts.items() if value}

    @property
    def is_unanswerable(self) -> bool:
        """No answer is right, and so every reply is graded as wrong."""
        has_gold = self.answers or self.fields is not None or self.calls is not None
        return not (has_gold or self.needs_judge or self.correct is not None or is_chat(self.task))


@dataclass(frozen=True, slots=True)
class Columns:
    """How to read a file where the defaults don't fit: its columns' names, its sheet and its encoding."""

    question: str | None = None
    answer: str | None = None
    context: str | None = None
    set: str | None = None
    response: str | None = None
    correct: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    logged: bool = False
    """The file is a log: each row has a reply, and needs no gold answer or grade."""

"""How a question is put to the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import get_args

from knowsvc.chat.prompts import NO_THINKING, with_suffix
from knowsvc.chat.request import text_of
from knowsvc.evaluation.questions import Question
from knowsvc.protocol import Json, Language, TaskName

TOKEN_LIMITS: dict[TaskName, int] = {
    "recall": 32,
    "grounded": 48,
    "choice": 32,
    "reasoning": 256,
    "fields": 256,
    "chat": 40,
}


@dataclass(frozen=True)
class Plan:
    """The options that questions are asked with. Rows are reused only under an equal plan."""

    # None gives each task its own limit.
    max_tokens: int | None = None
    temperature: float = 0.0
    instruction: str | None = None
    language: Language | None = None
    samples: int = 0
    idk: bool = False
    # Asked for by name; otherwise the active release answers.
    release: str | None = None
    # How many samples give the model's own belief in each sentence; 0 leaves faithfulness out.
    belief_samples: int = 0
    # Keep all that the model shows, its hidden states included. That takes an admin's key.
    states: bool = False
    # Run the check pass, so that a fit can see whether it gains.
    check: bool = False
    # The English meta instruction, where a trainer settles it for its run.
    meta_prompt: str | None = None
    # Turn off the reasoning of a model that has it, where its chat template allows.
    no_thinking: bool = False

    def language_for(self, question: Question) -> Language:
        supported: tuple[Language, ...] = get_args(Language)
        return self.language or next((code for code in supported if code == question.language), "en")

    def token_limit(self, task: TaskName | None = None) -> int:
        return self.max_tokens or TOKEN_LIMITS[task or "recall"]

    def request(self, question: Question) -> Json:
        """The question's chat request, before the options of sampling and of the verdict."""
        request = {"messages": self.messages(question), "max_tokens": self.token_limit(question.task)}
        request |= question.request_parts
        if self.no_thinking:
            request["chat_template_kwargs"] = (question.chat_template_kwargs or {}) | NO_THINKING
        return request

    def messages(self, question: Question) -> list[Json]:
        """The context comes before the question and the options after it, unless the row's own chat has them."""
        messages = list(question.messages or [{"role": "user", "content": question.question}])
        last = max(index for index, message in enumerate(messages) if message["role"] == "user")
        if question.context and not _holds(question.messages or (), question.context):
            messages[last] = _with_prefix(messages[last], question.context)
        if question.choices and not (question.structured_outputs or _lists_its_options(question)):
            messages[last] = with_suffix(messages[last], _option_lines(question.choices))
        if self.instruction:
            messages[-1] = with_suffix(messages[-1], self.instruction)
        return messages


def _holds(messages: Sequence[Json], context: str) -> bool:
    chat = "\n".join(map(text_of, messages))
    return all(passage in chat for passage in context.split("\n\n"))


def _with_prefix(message: Json, text: str) -> Json:
    content = message["content"]
    if isinstance(content, str):
        return {**message, "content": f"{text}\n\n{content}"}
    return {**message, "content": [{"type": "text", "text": f"{text}\n\n"}, *content]}


def _lists_its_options(question: Question) -> bool:
    lettered = zip(ascii_uppercase, question.choices, strict=False)
    return all(any(f"{letter}{mark} {text}" in question.question for mark in ".):") for letter, text in lettered)


def _option_lines(choices: Sequence[str]) -> str:
    """Options get letters while the alphabet lasts. A longer list is answered by an option's text."""
    if len(choices) > len(ascii_uppercase):
        return "\n".join(f"- {text}" for text in choices)
    return "\n".join(f"{letter}. {text}" for letter, text in zip(ascii_uppercase, choices, strict=False))

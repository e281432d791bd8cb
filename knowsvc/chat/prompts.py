"""What the meta pass is asked, and how users' text is kept from becoming markup."""

import re
from bisect import bisect_left
from collections.abc import Collection

from knowsvc.protocol import Json, Language, Sentence

# A calibration stores the wording that it was fitted on, and applies to no other.
META_PROMPTS: dict[Language, str] = {
    "en": "Do you know the answer? Reply Yes or No.",
    "es": "¿Sabes la respuesta? Responde Sí o No.",
    "zh": "你知道答案吗？请回答是或否。",
    "ko": "답을 알고 있나요? 예 또는 아니요로 답하세요.",
}
YES_WORDS = ("yes", "sí", "是", "예", "네")
NO_WORDS = ("no", "否", "不", "아니요", "아니")

# The fields that decide what the model reads. No sampling option is among them.
_CONTEXT_FIELDS = (
    "model",
    "cache_salt",
    "chat_template",
    "documents",
    "media_io_kwargs",
    "mm_processor_kwargs",
)
NO_THINKING = {"enable_thinking": False, "thinking": False}
_ZERO_WIDTH_SPACE = "\u200b"


def meta_requests(request: Json, language: Language) -> list[Json]:
    """The meta pass, then another form of it where a template may refuse the first.

    The instruction comes last, so that all before it is a prefix of the direct pass.
    """
    messages = request["messages"]
    if request.get("continue_final_message") and len(messages) > 1:
        messages = messages[:-1]  # That is the start of the answer.
    instruction = META_PROMPTS[language]
    joined = [*messages[:-1], with_suffix(messages[-1], instruction)]
    own_turn = [*messages, {"role": "user", "content": instruction}]
    forms = {"user": [joined], "tool": [own_turn, joined]}.get(messages[-1]["role"], [own_turn])

    context = {name: request[name] for name in _CONTEXT_FIELDS if name in request}
    no_thinking = request.get("chat_template_kwargs", {}) | NO_THINKING
    return [{**context, "messages": form, "chat_template_kwargs": no_thinking} for form in forms]


def with_suffix(message: Json, text: str) -> Json:
    content = message.get("content") or ""
    if isinstance(content, str):
        return {**message, "content": f"{content}\n\n{text}"}
    if content[-1]["type"] != "text":
        return {**message, "content": [*content, {"type": "text", "text": text}]}
    return {**message, "content": [*content[:-1], {**content[-1], "text": f"{content[-1]['text']}\n\n{text}"}]}


class Defuser:
    """Puts a zero-width space inside each special token's text, so that no tokenizer reads it as that token."""

    def __init__(self, special_tokens: Collection[str]) -> None:
        tokens = "|".join(re.escape(token) for token in special_tokens if len(token) > 1)
        self._first_character = re.compile(f"(?={tokens})." if tokens else "(?!)", re.DOTALL)

    def text(self, text: str) -> str:
        return self._first_character.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)

    def original(self, text: str, sentences: list[Sentence]) -> list[Sentence]:
        """Sentences of the defused text, as they stand in `text` itself."""
        added = [match.end() + count for count, match in enumerate(self._first_character.finditer(text))]
        spans = ([offset - bisect_left(added, offset) for offset in (each.start, each.end)] for each in sentences)
        return [
            Sentence(text=text[start:end], start=start, end=end, confidence=each.confidence)
            for each, (start, end) in zip(sentences, spans, strict=True)
        ]

    def request(self, request: Json) -> Json:
        return request | {
            name: self._within(request[name]) for name in ("messages", "tools", "documents") if name in request
        }

    def _within(self, value: object) -> object:
        if isinstance(value, dict):
            return {name: self._within(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._within(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

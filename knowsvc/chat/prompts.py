"""The questions that knowsvc itself puts to the model, and how they join a conversation."""

from knowsvc.protocol import Json, Language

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


def meta_requests(request: Json, instruction: str) -> list[Json]:
    """The meta pass, then another form of it where a template may refuse the first.

    The instruction comes last, so that all before it is a prefix of the direct pass.
    """
    messages = request["messages"]
    if request.get("continue_final_message") and len(messages) > 1:
        messages = messages[:-1]  # That is the start of the answer.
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

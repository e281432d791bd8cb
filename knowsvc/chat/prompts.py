"""The questions that knowsvc itself puts to the model, and how they join a conversation."""

from knowsvc.protocol import Json, Language

# The instruction's length is most of a verdict's cost. A calibration keeps the one that it was fitted with.
META_PROMPTS: dict[Language, str] = {
    "en": "Do you know? Yes or No.",
    "es": "¿Sabes la respuesta? Responde Sí o No.",
    "zh": "你知道答案吗？请回答是或否。",
    "ko": "답을 알고 있나요? 예 또는 아니요로 답하세요.",
}
# Calibrations and adapters of format 1 were made with these.
FORMAT_1_META_PROMPTS: dict[Language, str] = META_PROMPTS | {"en": "Do you know the answer? Reply Yes or No."}
# A model is too kind to its own reply, so the claim is put to it as nobody's.
CHECK_PROMPT = "Do not answer yet. Check this statement{against}:\n{statement}\n{question} Reply Yes or No."
# Calibrations of formats 1 and 2 were made with this.
FORMAT_2_CHECK_PROMPT = "Is that answer correct? Yes or No."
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
    messages = _before_answer(request)
    joined = [*messages[:-1], with_suffix(messages[-1], instruction)]
    own_turn = [*messages, {"role": "user", "content": instruction}]
    if messages[-1]["role"] == "user":
        return [_asking(request, joined)]
    if messages[-1]["role"] == "tool":
        return [_asking(request, own_turn), _asking(request, joined)]
    return [_asking(request, own_turn)]


def check_requests(request: Json, statement: str, *, from_sources: bool) -> list[Json]:
    """The check of one claim, in the forms of the meta pass."""
    if from_sources:
        wording = {"against": " against the sources above", "question": "Is every detail of it supported by them?"}
    else:
        wording = {"against": "", "question": "Is every detail of it correct?"}
    return meta_requests(request, CHECK_PROMPT.format(statement=statement, **wording))


def follow_up_request(request: Json, answer: str, question: str) -> Json:
    turns = [{"role": "assistant", "content": answer}, {"role": "user", "content": question}]
    return _asking(request, [*_before_answer(request), *turns])


def _before_answer(request: Json) -> list[Json]:
    """A final message that the model is to continue is the start of the answer."""
    messages: list[Json] = request["messages"]
    return messages[:-1] if request.get("continue_final_message") and len(messages) > 1 else messages


def _asking(request: Json, messages: list[Json]) -> Json:
    context = {name: request[name] for name in _CONTEXT_FIELDS if name in request}
    return {**context, **shown_tools(request), "messages": messages}


def prompt_fields(request: Json) -> Json:
    """The request with only what decides its prompt."""
    options = {name: request[name] for name in ("chat_template_kwargs", "reasoning_effort") if name in request}
    return _asking(request, request["messages"]) | options


def shown_tools(request: Json) -> Json:
    """The fields that put the request's tools into another prompt, and allow no call to them."""
    return {"tools": request["tools"], "tool_choice": "none"} if request.get("tools") else {}


def with_suffix(message: Json, text: str) -> Json:
    content = message.get("content") or ""
    if isinstance(content, str):
        return {**message, "content": f"{content}\n\n{text}"}
    if content[-1]["type"] != "text":
        return {**message, "content": [*content, {"type": "text", "text": text}]}
    return {**message, "content": [*content[:-1], {**content[-1], "text": f"{content[-1]['text']}\n\n{text}"}]}

"""Have vLLM give logprobs as plain data. It would validate seven objects for each token, which no caller sees."""

from typing import Any

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionLogProbs

from knowsvc.engines.base import logprob_entry
from knowsvc.protocol import Json

# vLLM's replies pass a field that they do not know through as it is.
_PLAIN = "plain"
_UNLIKELY = -9999.0


def make_plain(serving: Any) -> None:
    """Change this copy of vLLM's handler. Whatever is unusual is still left to vLLM."""
    if (own := getattr(serving, "_create_chat_logprobs", None)) is None or serving.return_tokens_as_token_ids:
        return

    def create(*arguments: Any, **given: Any) -> Any:
        count = given.get("num_output_top_logprobs")
        if arguments or count is None or count < 0 or given.get("return_as_token_id"):
            return own(*arguments, **given)
        try:
            entries = [_entry(*step, count) for step in zip(given["token_ids"], given["top_logprobs"], strict=True)]
        except (LookupError, TypeError, ValueError, AttributeError):
            return own(**given)
        return ChatCompletionLogProbs(**{_PLAIN: entries})

    serving._create_chat_logprobs = create


def in_openai_form(reply: Json) -> Json:
    """A completion or a chunk from such a handler."""
    for choice in reply["choices"]:
        if _PLAIN in (logprobs := choice.get("logprobs") or {}):
            choice["logprobs"] = {"content": logprobs[_PLAIN]}
    return reply


def _entry(token: int, step: dict[int, Any], count: int) -> Json:
    top = [(each.decoded_token, max(each.logprob, _UNLIKELY)) for each in step.values()]
    return logprob_entry(step[token].decoded_token, max(step[token].logprob, _UNLIKELY), top[:count])

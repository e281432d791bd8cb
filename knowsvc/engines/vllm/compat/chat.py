"""vLLM's own chat handler, so that its options and parsers all stay its own."""

import asyncio
import copy
from typing import Any, Self

from pydantic import ValidationError
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.serve.engine.protocol import ErrorResponse
from vllm.entrypoints.serve.exception_handling.error_response import create_error_response
from vllm.tokenizers.detokenizer_utils import convert_ids_list_to_tokens

from knowsvc.engines.vllm import dialect
from knowsvc.engines.vllm.compat import logprobs
from knowsvc.errors import KnowsvcError
from knowsvc.protocol import Json, invalid


class ChatHandler:
    """The handler of a vLLM server. It never sees the HTTP request, so no header can set an id or a priority."""

    def __init__(self, app_state: Any) -> None:
        self._serving = serving = copy.copy(app_state.openai_serving_chat)
        logprobs.make_plain(serving)
        self.tokenizer = serving.renderer.tokenizer
        # The operator's `--chat-template` and its defaults. vLLM 0.36 has moved them to the renderer.
        templating = serving if hasattr(serving, "chat_template") else serving.renderer.chat_template_config
        self.template: str | None = templating.chat_template
        self.template_defaults: Json = templating.default_chat_template_kwargs or {}
        self.model_names = tuple(model.name for model in serving.models.base_model_paths)

    def with_adapter(self, adapter: Any) -> Self:
        """A handler for which each of the model's names means this `LoRARequest`."""
        handler = copy.copy(self)
        handler._serving = serving = copy.copy(self._serving)
        serving.models = copy.copy(serving.models)
        serving.models.lora_requests = dict.fromkeys([None, *self.model_names], adapter)
        return handler

    async def create(self, request: Json, client: Any, xargs: Json) -> Any:
        """A completion through this engine client, or a stream's events. `xargs` join the request's `vllm_xargs`."""
        serving = copy.copy(self._serving)
        serving.engine_client = client
        return await _handled(serving.create_chat_completion, request, xargs)

    def vocabulary(self) -> list[str]:
        """Each token's text, as vLLM's logprobs have it. This takes seconds."""
        return list(convert_ids_list_to_tokens(self.tokenizer, list(range(len(self.tokenizer)))))

    async def count_prompt(self, request: Json) -> int:
        _, (prompt,) = await _handled(self._serving.render_chat_request, request)
        return len(prompt["prompt_token_ids"])


def translated(error: Json) -> KnowsvcError:
    return dialect.translated(error["message"], error["code"], error.get("param"))


async def _handled(method: Any, request: Json, xargs: Json | None = None) -> Any:
    try:
        parsed = ChatCompletionRequest.model_validate(request)
        if xargs:  # They are added after the validation, whose errors may quote the request.
            parsed.vllm_xargs = (parsed.vllm_xargs or {}) | xargs
        result = await method(parsed)
    except ValidationError as error:
        raise invalid(error) from None
    except Exception as error:
        raise translated(create_error_response(error).error.model_dump()) from error
    if isinstance(result, ErrorResponse):
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError  # vLLM's handler turns a cancellation into a 400.
        raise translated(result.error.model_dump())
    return result

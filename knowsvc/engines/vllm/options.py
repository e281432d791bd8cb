"""The vLLM options with which one caller would harm the others."""

from knowsvc.errors import RequestError
from knowsvc.protocol import Json

HARMFUL = {
    "logprob_token_ids": "it erases the top logprobs of the other requests in its batch",
    "priority": "it would let one caller outrank the others, and the meta pass",
}


def for_vllm(request: Json) -> Json:
    """Both passes would send the caller's `request_id`, and vLLM needs each to be its own."""
    refuse_harmful(request)
    return {name: value for name, value in request.items() if name != "request_id"}


def refuse_harmful(request: Json) -> None:
    for name, cause in HARMFUL.items():
        if request.get(name):
            raise RequestError(f"{name} is not allowed: {cause}", param=name, code="unsupported_parameter")

"""What a caller may hear of an engine's failure, in a mode that withholds answers.

An engine's message can quote the draft, as when its parser fails on it. So it passes only where no draft exists.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from knowsvc.core.prepared import PreparedRequest
from knowsvc.errors import KnowsvcError, PromptTooLongError, RequestError
from knowsvc.protocol import Json

_LEFT_OUT = "Its message may quote the withheld draft, so it is left out: send the request in mode 'flag' to read it"
# What a retry may cure. Asking again at once would only add to the load.
_PASSING = (408, 409, 429)
_LENGTHS = ("max_tokens", "max_completion_tokens", "min_tokens")


@asynccontextmanager
async def unquoted(prepared: PreparedRequest) -> AsyncIterator[None]:
    """A block whose errors hold nothing of a draft that could have been withheld."""
    try:
        yield
    except KnowsvcError as error:
        if not (error.is_quoted and prepared.policy.withholds):
            raise
        raise await _safe_error(prepared, error) from None


async def _safe_error(prepared: PreparedRequest, error: KnowsvcError) -> KnowsvcError:
    is_refusal = isinstance(error, RequestError) and error.status not in _PASSING
    if is_refusal and (refusal := await _refusal_before_answering(prepared, error)):
        return refusal
    message = f"The engine answered with the status {error.status}. {_LEFT_OUT}"
    safe = KnowsvcError(message, code=error.code, status=error.status)
    safe.headers = error.headers
    return safe


async def _refusal_before_answering(prepared: PreparedRequest, error: KnowsvcError) -> RequestError | None:
    """Ask again as a stream, and leave at its first chunk."""
    stream = prepared.direct_engine.with_readout(None).stream(_without_an_answer(prepared.chat.body, error))
    try:
        await anext(stream)
    except RequestError as refusal:
        return refusal
    except KnowsvcError:
        pass
    finally:
        await stream.aclose()
    return None


def _without_an_answer(body: Json, error: KnowsvcError) -> Json:
    """Some upstreams write all of an answer before they stream it. So it gets one token, unless length is at fault."""
    # With logprobs, the remote engine may ask for a whole reply in place of the stream.
    asked = {name: value for name, value in body.items() if name not in ("logprobs", "top_logprobs")}
    asked["stream"] = True
    if isinstance(error, PromptTooLongError) or error.param in _LENGTHS:
        return asked
    return {name: value for name, value in asked.items() if name not in _LENGTHS} | {"max_tokens": 1}

"""What a caller may hear of an engine's failure, in a mode that withholds answers.

An engine's message can quote the draft, as when its parser fails on it. So it passes only where no draft exists.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from knowsvc.core.prepared import PreparedRequest
from knowsvc.errors import KnowsvcError, RequestError

_LEFT_OUT = "Its message may quote the withheld draft, so it is left out: send the request in mode 'flag' to read it"
# What a retry may cure. Asking again at once would only add to the load.
_PASSING = (408, 409, 429)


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
    if is_refusal and (refusal := await _refusal_before_answering(prepared)):
        return refusal
    message = f"The engine answered with the status {error.status}. {_LEFT_OUT}"
    return KnowsvcError(message, code=error.code, status=error.status)


async def _refusal_before_answering(prepared: PreparedRequest) -> RequestError | None:
    """Ask again as a stream, and leave at its first chunk. A stream is refused before the model writes anything."""
    # With logprobs, the remote engine may ask for a whole reply in place of the stream.
    body = {name: value for name, value in prepared.chat.body.items() if name not in ("logprobs", "top_logprobs")}
    stream = prepared.direct_engine.with_readout(None).stream(body | {"stream": True})
    try:
        await anext(stream)
    except RequestError as refusal:
        return refusal
    except KnowsvcError:
        pass
    finally:
        await stream.aclose()
    return None

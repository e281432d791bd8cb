"""The one exception tree. Each error's text is a line that a user can act on."""

from typing import Any, Self


class KnowsvcError(Exception):
    """A failure with a known cause: commands print it as one line, and routes send it in OpenAI's shape."""

    status = 500
    # The text is another program's, which may have put the prompt or the answer into it.
    is_quoted = False

    def __init__(
        self, message: str, *, param: str | None = None, code: str | None = None, status: int | None = None
    ) -> None:
        super().__init__(message)
        self.param = param
        self.code = code
        # For the HTTP reply.
        self.headers: dict[str, str] = {}
        if status is not None:
            self.status = status

    def quoted(self) -> Self:
        self.is_quoted = True
        return self

    def without_retry(self) -> Self:
        """OpenAI's and Anthropic's clients try a 5xx twice more, and each try has the model write a whole answer."""
        self.headers["x-should-retry"] = "false"
        return self

    def for_logs(self) -> str:
        return f"the engine answered with the status {self.status}" if self.is_quoted else str(self)

    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else _TYPES.get(self.status, "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}

    def anthropic_body(self) -> dict[str, Any]:
        """Anthropic's shape has no `param` or `code`, and its clients ignore them."""
        kind = _ANTHROPIC_TYPES.get(self.status, "api_error" if self.status >= 500 else "invalid_request_error")
        return {"type": "error", "error": self.body()["error"] | {"type": kind}}


_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_ANTHROPIC_TYPES = _TYPES | {404: "not_found_error", 413: "request_too_large", 504: "timeout_error"}


class RequestError(KnowsvcError):
    """The request cannot be served as it stands."""

    status = 400


class NotFoundError(RequestError):
    status = 404


class PromptTooLongError(RequestError):
    def __init__(self, message: str) -> None:
        super().__init__(message, param="messages", code="context_length_exceeded")


class DataError(KnowsvcError):
    """A question file, or the rows in it, cannot be used."""

    status = 400


class ReleaseError(KnowsvcError):
    """A release is damaged, or does not belong to the model that is being served."""

    status = 409


class UnavailableError(KnowsvcError):
    """The database is down, or the queue is full. The same request may work later."""

    status = 503


class EngineError(KnowsvcError):
    """The model could not be loaded, or failed while it ran."""

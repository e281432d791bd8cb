"""The one exception tree. Each error's text is a line that a user can act on."""

from typing import Any


class KnowsvcError(Exception):
    """A failure with a known cause: commands print it as one line, and routes send it in OpenAI's shape."""

    status = 500

    def __init__(
        self, message: str, *, param: str | None = None, code: str | None = None, status: int | None = None
    ) -> None:
        super().__init__(message)
        self.param = param
        self.code = code
        if status is not None:
            self.status = status

    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else _TYPES.get(self.status, "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}


_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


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

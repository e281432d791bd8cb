"""What a server's log leaves out, and its JSON form: a line each, with the ids of the completion and its trace."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

from knowsvc.common import tracing

completion_id: ContextVar[str | None] = ContextVar("completion_id", default=None)
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        span = tracing.current.get()
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "completion_id": completion_id.get(),
            "request_id": request_id.get(),
            **(span.ids if span else {}),
            "exception": record.exc_info and self.formatException(record.exc_info),
            **getattr(record, "fields", {}),
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})


def log_as_json(logger: logging.Logger) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logger.handlers = [handler]
    # A line for each verdict is noise to a person, and the point of a log that a machine reads.
    logging.getLogger("knowsvc.verdicts").setLevel(logging.DEBUG)


def keep_urls_private() -> None:
    """A request's query has what a reviewer searched for, and a webhook's or an upstream's URL may have a secret."""
    # uvicorn writes a WebSocket's line to its error log. A logger keeps its filters when it is configured again.
    for name in ("uvicorn.access", "uvicorn.error"):
        logging.getLogger(name).addFilter(_drop_queries)
    for name in ("httpx", "httpcore"):
        logging.getLogger(name).setLevel(logging.WARNING)


def _drop_queries(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(map(_without_query, record.args))
    return True


def _without_query(argument: object) -> object:
    return argument.partition("?")[0] if isinstance(argument, str) else argument

"""Logs as JSON, a line each, with the id of the completion that was being served."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

completion_id: ContextVar[str | None] = ContextVar("completion_id", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "completion_id": completion_id.get(),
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

"""Log lines, as JSON or for a terminal. Every library's records pass through here too."""

import logging
import threading
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from rebooking.ops.monitoring import redaction

logger = logging.getLogger(__name__)

context: ContextVar[Mapping[str, object] | None] = ContextVar("log_context", default=None)
"""The request or task in hand. Apart from this, a record's `extra` is never written."""


class JsonLines(JsonFormatter):
    def format(self, record: logging.LogRecord) -> str:
        return self.serialize_log_record(_fields_of(record))


class PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields_of(record)
        time, level, name, message = map(fields.pop, ("time", "level", "logger", "message"))
        fields.pop("error", None)
        trace = fields.pop("traceback", "")
        rest = "".join(f" {key}={value}" for key, value in fields.items())
        return f"{time} {level} {name}: {message}{rest}\n{trace}".rstrip()


def catch_strays() -> None:
    """Python would print warnings and a thread's last error itself, with the values they quote."""
    logging.captureWarnings(True)
    if threading.excepthook is threading.__excepthook__:
        threading.excepthook = _log_end_of_thread


def keep_our_handlers(**_: object) -> None:
    """Do nothing. Without a receiver, Celery adds log handlers that print what ours leave out."""


def _log_end_of_thread(ending: threading.ExceptHookArgs) -> None:
    if ending.exc_type is not SystemExit:
        logger.error("A thread broke.", exc_info=ending.exc_value)


def _fields_of(record: logging.LogRecord) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname,
        "logger": record.name,
        "message": redaction.message_of(record),
        **(context.get() or {}),
    }
    if record.exc_info and (error := record.exc_info[1]):
        fields.update(error=redaction.summary_of(error), traceback=redaction.traceback_of(error))
    return fields

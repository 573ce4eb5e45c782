"""Log formatters, as JSON or for a terminal, that keep personal data out of the logs.

Every library's records pass through them too. Nothing here searches for personal data, since a name
or a sentence has no pattern to find. A line may hold only what is known to be harmless: text that
is written in source code, numbers, ids and types.
"""

import errno
import inspect
import logging
import re
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import PurePath
from types import FunctionType, MethodType
from typing import Any
from uuid import UUID

from django.db.models import Model
from pythonjsonlogger.json import JsonFormatter

logger = logging.getLogger(__name__)

context: ContextVar[Mapping[str, object] | None] = ContextVar("log_context", default=None)
"""Fields about the current request or task. A record's own `extra` is never written."""

LEFT_OUT = "…"
_OUR_LOGGERS = ("agent.", "review.", "approvals.", "rebooking.")
_MAX_ITEMS = 10
_MAX_FRAMES = 20
_MAX_CAUSES = 8
_NAMES_IN_CODE = re.compile(r"(?:[a-z][a-z0-9_.:-]{0,47}(?:, |$))+")
_WARNING = re.compile(r"\S+\.py:\d+: \w+")

_ERRORS_SAFE_TO_QUOTE = {
    "approvals.gateways.OutcomeUnknown",
    "celery.beat.SchedulingError",
    "kombu.exceptions.OperationalError",
    "redis.exceptions.ConnectionError",
    "redis.exceptions.TimeoutError",
}
_CODES = ("sqlstate", "sqlite_errorname", "smtp_code", "status_code", "http_status")
_SCHEMA_NAMES = ("table_name", "column_name", "constraint_name")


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


def capture_warnings_and_thread_errors() -> None:
    """Send warnings and threads' uncaught errors to the log. Python would print them unredacted."""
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
        "message": message_of(record),
        **(context.get() or {}),
    }
    if record.exc_info and (error := record.exc_info[1]):
        fields.update(error=summary_of(error), traceback=traceback_of(error))
    return fields


# Redaction


def message_of(record: logging.LogRecord) -> str:
    """Format a record's message with its arguments redacted.

    Call it while the record is being logged, since it inspects the call stack.
    """
    template, is_ours = record.msg, record.name.startswith(_OUR_LOGGERS)
    if record.name == "py.warnings":
        place = _WARNING.match(record.getMessage())
        return place[0] if place else LEFT_OUT
    if record.name == "django.request":  # Its words are a status and a path.
        return "A request failed."
    if not isinstance(template, str) or not _is_literal(template, record):
        return f"{LEFT_OUT} from {_location(record.pathname, record.lineno, record.funcName)}"
    try:
        if isinstance(record.args, Mapping):
            return template % {name: _redact(arg, is_ours) for name, arg in record.args.items()}
        shown = tuple(_redact(arg, is_ours) for arg in record.args or ())
        return template % shown if shown else template
    except (TypeError, ValueError, KeyError):
        return template


def summary_of(error: BaseException) -> str:
    """Describe an exception by its type and codes.

    Its message may quote a row, an address or a prompt.
    """
    kind = type(error)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    if name in _ERRORS_SAFE_TO_QUOTE or _is_failure_to_connect(name, error):
        return f"{name}: {error}"
    codes = [getattr(error, attribute, None) for attribute in _CODES]
    codes += [getattr(getattr(error, "diag", None), attribute, None) for attribute in _SCHEMA_NAMES]
    if isinstance(error, OSError) and isinstance(error.errno, int):
        codes.append(errno.errorcode.get(error.errno))
    if isinstance(error, AttributeError | ImportError | NameError):
        codes.append(error.name)
    known = ", ".join(str(code) for code in codes if code)
    return f"{name} ({known})" if known else name


def traceback_of(error: BaseException) -> str:
    """Format a traceback without values or source lines, earliest cause first."""
    lines = ["Traceback (most recent call last):"]
    for cause in reversed(list(islice(_with_causes(error), _MAX_CAUSES))):
        for frame, number in traceback.walk_tb(cause.__traceback__):
            lines.append(f"  {_location(frame.f_code.co_filename, number, frame.f_code.co_name)}")
        lines.append(summary_of(cause))
    return "\n".join(lines)


def _is_literal(template: str, record: logging.LogRecord) -> bool:
    """Whether a message is a caller's literal or a constant of its module, and so holds no data."""
    frame = inspect.currentframe()
    for _ in range(_MAX_FRAMES):
        if frame is None:
            break
        constants: list[object] = list(frame.f_code.co_consts)
        if frame.f_code.co_filename == record.pathname:
            constants += [value for name, value in frame.f_globals.copy().items() if name.isupper()]
        if any(constant is template for constant in constants):
            return True
        frame = frame.f_back
    return False


def _redact(value: object, is_ours: bool) -> object:
    """Return what may be logged of a value.

    Short names from our own loggers are kept: we pass text only to name a task, tool, field or
    model.
    """
    match value:
        case None | int() | float() | timedelta():
            return value
        case str() if is_ours and _NAMES_IN_CODE.fullmatch(value):
            return value
        case UUID() if is_ours:
            return str(value)
        case Model():
            return f"{value._meta.label_lower}:{value.pk}"
        case BaseException():
            return summary_of(value)
        case FunctionType() | MethodType():
            return f"{value.__module__}.{value.__qualname__}"
        case list() | tuple():
            return [_redact(item, is_ours=False) for item in value[:_MAX_ITEMS]]
    return LEFT_OUT


def _is_failure_to_connect(name: str, error: BaseException) -> bool:
    """Whether it is a psycopg error with no SQLSTATE, which therefore quotes no statement."""
    return name == "psycopg.OperationalError" and getattr(error, "sqlstate", None) is None


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _location(path: str, line: int, function: str) -> str:
    return f"{'/'.join(PurePath(path).parts[-3:])}:{line} in {function}"

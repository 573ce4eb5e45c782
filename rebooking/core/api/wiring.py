from typing import Any

from django.core.signals import request_started


def connect() -> None:
    request_started.connect(_read_as_utf8)


def _read_as_utf8(environ: dict[str, Any] | None = None, **_: Any) -> None:
    """Drop all that Content-Type says but the type and its boundary.

    Django decodes with any codec that is named there, and fails on some before a middleware runs.
    """
    if environ and ";" in environ.get("CONTENT_TYPE", ""):
        kind, *parameters = environ["CONTENT_TYPE"].split(";")
        kept = [each for each in parameters if each.strip().lower().startswith("boundary=")]
        environ["CONTENT_TYPE"] = ";".join([kind, *kept])

"""Reading a request, within the limits that the reference states."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any, NoReturn

from rest_framework.exceptions import NotAcceptable, ParseError, ValidationError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

DEEPEST = 8
LONGEST_NUMBER = 30

_TOO_DEEP = f"The JSON is nested more than {DEEPEST} levels deep."
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class BoundedJSONParser(JSONParser):
    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        """JSON is UTF-8, whatever charset the request names."""
        try:
            body = json.loads(
                stream.read().decode("utf-8-sig"),
                parse_int=lambda text: int(_short(text)),
                parse_float=_finite,
                parse_constant=_not_a_number,
            )
        except UnicodeDecodeError:
            raise ParseError("The body is not UTF-8.") from None
        except json.JSONDecodeError as error:
            raise ParseError(f"The body is not JSON. {error}.") from None
        except RecursionError:
            raise ParseError(_TOO_DEEP) from None
        _check(body, ())
        return body


class OnlyJSON(DefaultContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        try:
            renderer, _ = super().select_renderer(request, renderers, format_suffix)
        except NotAcceptable:
            raise NotAcceptable("Answers are application/json, which Accept rules out.") from None
        return renderer, renderer.media_type


def _short(number: str) -> str:
    if len(number) > LONGEST_NUMBER:
        raise ParseError(f"A number has more than {LONGEST_NUMBER} characters.")
    return number


def _finite(text: str) -> float:
    if math.isinf(number := float(_short(text))):
        raise ParseError(f"The number {text} is too large.")
    return number


def _not_a_number(text: str) -> NoReturn:
    raise ParseError(f"{text} is not a number that JSON allows.")


def _check(value: Any, path: tuple[str | int, ...]) -> None:
    """Neither PostgreSQL nor UTF-8 can hold what is refused here, so nothing later meets it."""
    if isinstance(value, str) and _UNSTORABLE.search(value):
        field = ".".join(map(str, path))[:100] or "body"
        raise ValidationError({field: ["Text cannot hold NUL or half of a surrogate pair."]})
    if isinstance(value, dict | list):
        if len(path) == DEEPEST:
            raise ParseError(_TOO_DEEP)
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            _check(key, path)
            _check(inner, (*path, key))


def drop_charset(environ: dict[str, Any] | None = None, **_: Any) -> None:
    """Reduce a request's Content-Type to the type and its boundary, so that it is read as UTF-8.

    Django decodes with any codec that is named there, and fails on some before a middleware runs.
    """
    if environ and ";" in environ.get("CONTENT_TYPE", ""):
        kind, *parameters = environ["CONTENT_TYPE"].split(";")
        kept = [part for part in parameters if part.strip().lower().startswith("boundary=")]
        environ["CONTENT_TYPE"] = ";".join([kind, *kept])

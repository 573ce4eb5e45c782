"""The language that a request asks for, by its `Accept-Language` header and Django's cookie.

Django's `LocaleMiddleware` is not used, since staff pages stay in English and a booking's language
comes before the browser's.
"""

import re
from collections.abc import Callable
from typing import TypeVar

from babel import Locale
from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.utils import translation
from django.utils.cache import patch_vary_headers

from rebooking.core.languages import ENGLISH, base, supported

Response = TypeVar("Response", bound=HttpResponseBase)

MAX_HEADER_LENGTH = 500
"""The rest of a longer header is ignored."""

_RANGE = re.compile(r"\s*([a-z0-9-]{2,35})\s*(?:;\s*q=([01](?:\.[0-9]{0,3})?)\s*)?")
_ENGLISH_WITH_24_HOURS = "en-gb"
_PASSENGERS_PATHS = re.compile(r"/($|trip/|t/|language/)")


def preferred(request: HttpRequest) -> str:
    """Return the header's best tag that is served, or ""."""
    return next(filter(None, map(supported, _accepted(request))), "")


def switched_to(request: HttpRequest) -> str:
    """Return the tag that was chosen on this device, or ""."""
    return supported(request.COOKIES.get(settings.LANGUAGE_COOKIE_NAME, ""))


def choose(request: HttpRequest, *own: str) -> str:
    """Return the tag for a page: the one switched to, the first of `own`, or the browser's."""
    wanted = (switched_to(request), *map(supported, own), base(preferred(request)))
    return with_region(next(filter(None, wanted), ENGLISH), request, *own)


def with_region(tag: str, request: HttpRequest, *own: str) -> str:
    """Give a bare language the region that `own` or the browser has for it.

    Someone who reads English through another language's browser keeps its 24-hour clock.
    """
    language, accepted = base(tag), _accepted(request)
    for known in map(supported, (tag, *own)):
        if base(known) == language and known != language:
            return known
    if language == ENGLISH and accepted and _is_foreign_with_24_hours(accepted[0]):
        return _ENGLISH_WITH_24_HOURS
    return next((known for known in map(supported, accepted) if base(known) == language), tag)


def for_error_page(request: HttpRequest, *own: str) -> str:
    """Like `choose` on a passenger's route, and English on any other."""
    return choose(request, *own) if _PASSENGERS_PATHS.match(request.path_info) else ENGLISH


def respond_in(tag: str, respond: Callable[[], Response]) -> Response:
    """Make a response with a language active, and tell caches what chose that language."""
    with translation.override(tag):
        response = respond()
    response["Content-Language"] = tag
    patch_vary_headers(response, ["Accept-Language", "Cookie"])
    return response


def _accepted(request: HttpRequest) -> list[str]:
    """Return the header's tags, best first, less any that are malformed or have `q=0`."""
    ranges = request.headers.get("Accept-Language", "")[:MAX_HEADER_LENGTH].lower().split(",")
    found = [(at[1], float(at[2] or 1)) for at in map(_RANGE.fullmatch, ranges) if at]
    return [tag for tag, weight in sorted(found, key=lambda pair: -pair[1]) if weight]


def _is_foreign_with_24_hours(tag: str) -> bool:
    """Assume so of a language that is not served, since Babel keeps all that it ever loads."""
    if base(tag) == ENGLISH:
        return False
    known = supported(tag)
    return not known or "%(H" in Locale.parse(known, sep="-").time_formats["short"].format

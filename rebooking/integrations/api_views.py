"""The schema, and the page drawn from it. They need no key, so each is made once and then kept."""

import json
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.csrf import csrf_exempt

from rebooking.integrations import errors

View = Callable[[HttpRequest], HttpResponse]


def _read_only(view: View) -> View:
    """Django's own `require_safe` would refuse with an empty body."""

    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        if request.method in ("GET", "HEAD"):
            return view(request)
        refusal = errors.plain(405, "method_not_allowed", "This can only be read.")
        refusal["Allow"] = "GET, HEAD"
        return refusal

    return csrf_exempt(guarded)


@_read_only
def schema(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_document(), content_type="application/json")


@_read_only
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "rebooking/integrations/api/docs.html", {"reference": _reference()})


@cache
def _document() -> str:
    from rebooking.integrations.schema import document  # Slow to import.

    return json.dumps(document(), ensure_ascii=False)


@cache
def _reference() -> str:
    from rebooking.integrations.reference import Reference  # Slow to import.

    drawn: dict[str, Any] = json.loads(_document())
    return render_to_string("rebooking/integrations/api/_reference.html", {"api": Reference(drawn)})

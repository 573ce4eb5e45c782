"""The base classes of every API route, with their JSON parsing, pagination and idempotency.

A route's docstring and attributes are also its entry in the OpenAPI document. See `schema`.
"""

import json
import math
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import cache
from typing import IO, Any, NoReturn, cast

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.cache import patch_vary_headers
from django.utils.crypto import salted_hmac
from rest_framework import serializers
from rest_framework.exceptions import (
    AuthenticationFailed,
    NotAcceptable,
    ParseError,
    PermissionDenied,
    ValidationError,
)
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from rebooking.core import browser_language
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.locks import Space, lock
from rebooking.core.models import ActorKind, ApiKey, RecordedResponse, Scope
from rebooking.core.phrases import Phrase
from rebooking.integrations import keys, unknown_fields
from rebooking.integrations.fields import serialize
from rebooking.integrations.keys import BearerKey

MAX_PAGE_SIZE = 100

RESPONSES_KEPT_FOR = timedelta(days=7)
MAX_IDEMPOTENCY_KEY_LENGTH = 255

MAX_JSON_DEPTH = 8
MAX_NUMBER_LENGTH = 30

_TOO_DEEP = f"The JSON is nested more than {MAX_JSON_DEPTH} levels deep."
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class BoundedJSONParser(JSONParser):
    """A JSON parser that enforces the API's limits on depth, numbers and text."""

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        body = load_json(stream.read())
        check_json(body)
        return body


class OnlyJSON(DefaultContentNegotiation):
    """Content negotiation that always answers in plain `application/json`."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        try:
            renderer, _ = super().select_renderer(request, renderers, format_suffix)
        except NotAcceptable:
            raise NotAcceptable("Answers are application/json, which Accept rules out.") from None
        return renderer, renderer.media_type


class Endpoint(APIView):
    """A route that needs an API key with `scope`. `response_serializer` writes its response."""

    authentication_classes = [BearerKey]
    parser_classes = [BoundedJSONParser]
    content_negotiation_class = OnlyJSON

    scope: Scope
    response_serializer: type[Serializer[Any]]
    statuses = {200: "Done."}
    refusals: dict[int, str] = {}
    """By status, this route's own errors. Those that any route may give are in `errors.COMMON`."""

    @property
    def key(self) -> ApiKey:
        return cast(ApiKey, self.request.auth)

    @property
    def actor(self) -> Actor:
        return Actor(ActorKind.API, self.key.name)

    def answer(self, record: object, status: int = 200) -> Response:
        """Return a record as this route's response."""
        return Response(serialize(self.response_serializer, record), status)

    def absolute(self, path: str) -> str:
        return self.request.build_absolute_uri(settings.DESK_URL + path)

    def perform_authentication(self, request: Request) -> None:
        """Check the key, and count the request against its rate limit."""
        self.headers["Cache-Control"] = "no-store"
        try:
            super().perform_authentication(request)
        except AuthenticationFailed:
            if "Authorization" in request.headers:
                keys.count_wrong_key(request.META.get("REMOTE_ADDR", ""))
            raise
        allowance = keys.count_request(self.key.pk)
        self.headers.update(allowance.headers)
        allowance.enforce("requests with this key")

    def check_permissions(self, request: Request) -> None:
        if self.scope not in self.key.scopes:
            raise PermissionDenied(f"This route needs a key with the scope “{self.scope}”.")

    def finalize_response(
        self, request: Request, response: Response, *args: Any, **kwargs: Any
    ) -> Response:
        return super().finalize_response(request, self.translated(response), *args, **kwargs)

    def translated(self, response: Response) -> Response:
        """Put the words that are for a passenger into the language that `Accept-Language` names."""
        if self.scope == Scope.PASSENGERS:
            patch_vary_headers(response, ["Accept-Language"])
            if tag := browser_language.preferred(self.request):
                with translation.override(tag):
                    response.data = _translated(response.data)
        return response


class PostEndpoint(Endpoint):
    """A POST that honours Idempotency-Key. `request_serializer` cleans its body."""

    request_serializer: type[Serializer[Any]] = Serializer
    _ignored: Sequence[str] = ()

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        """Act on the cleaned body. `route` holds the URL's parameters."""
        raise NotImplementedError

    def read(self, request: Request) -> tuple[dict[str, Any], bytes]:
        """Return the cleaned body, and bytes that identify it for Idempotency-Key."""
        raw = request.body  # Reading it this way enforces the size limit.
        return self.clean(request.data), raw

    def clean(self, data: Any) -> dict[str, Any]:
        self._ignored = unknown_fields.paths(self.request_serializer, data)
        serializer = self.request_serializer(data=data)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def post(self, request: Request, **route: Any) -> Response:
        body, fingerprint = self.read(request)

        def act() -> Response:
            return self.translated(self.perform(body, **route))  # Before it is stored for a retry.

        if key := request.headers.get("Idempotency-Key"):
            return run_once(self.key, key, request.path.encode() + b" " + fingerprint, act)
        return act()

    def finalize_response(
        self, request: Request, response: Response, *args: Any, **kwargs: Any
    ) -> Response:
        """Add `ignored`. An error has it only if it lists something, such as a misspelt field.

        It is worked out for each request, replays too, and never stored.
        """
        if self._ignored or (request.method == "POST" and response.status_code < 300):
            response.data = {**response.data, "ignored": list(self._ignored)}
        return super().finalize_response(request, response, *args, **kwargs)


class Cursor(serializers.CharField):
    """A page cursor, which encodes the last id seen.

    DRF's own cursor also carries an offset and a direction, and trusts the client with all three.
    """

    def run_validation(self, data: Any = serializers.empty) -> int:
        text = super().run_validation(data)
        try:
            found = re.fullmatch(rb"after ([0-9]{1,18})", urlsafe_b64decode(f"{text}=="))
        except ValueError:
            found = None
        if not found:
            raise serializers.ValidationError("Follow the address in “next”, just as it is.")
        return int(found[1])


class PageIn(serializers.Serializer[Any]):
    """The query parameters of a list. A subclass adds filters as further fields."""

    cursor = Cursor(max_length=40, required=False, help_text="As it stands in `next`.")
    limit = serializers.IntegerField(
        min_value=1, max_value=MAX_PAGE_SIZE, default=MAX_PAGE_SIZE, help_text="Rows to a page."
    )


class ByBookingIn(PageIn):
    """The query parameters of a list that can be filtered by booking."""

    booking = serializers.CharField(max_length=40, required=False, help_text="Only this locator's.")

    def validate_booking(self, locator: str) -> str:
        return locator.upper()


class ListEndpoint(Endpoint):
    """A paginated list, oldest first, so that rows which are added meanwhile shift no page."""

    filters: type[PageIn] = PageIn
    statuses = {200: "A page, oldest first."}

    def rows(self, **filters: Any) -> QuerySet[Any]:
        """Return the rows to list, given the query parameters as `filters` cleaned them."""
        raise NotImplementedError

    def shown(self, rows: list[Any]) -> Sequence[object]:
        """Return what to serialize for a page's rows."""
        return rows

    def get(self, request: Request) -> Response:
        # Given a QueryDict, DRF skips a blank filter, so `?code=` would list every voucher.
        query = self.filters(data=request.query_params.dict())
        query.is_valid(raise_exception=True)
        filters = dict(query.validated_data)
        after, limit = filters.pop("cursor", 0), filters.pop("limit")
        rows = list(self.rows(**filters).filter(pk__gt=after).order_by("pk")[: limit + 1])
        page = {"next": None, "results": self.shown(rows[:limit])} | (
            {"next": self._address_after(rows[limit - 1].pk)} if rows[limit:] else {}
        )
        return Response(serialize(page_serializer(self.response_serializer), page))

    def _address_after(self, last_id: int) -> str:
        here = self.absolute(self.request.get_full_path())
        return replace_query_param(here, "cursor", cursor_after(last_id))


def cursor_after(last_id: int) -> str:
    return urlsafe_b64encode(f"after {last_id}".encode()).decode().rstrip("=")


@cache
def page_serializer(row: type[serializers.Serializer[Any]]) -> type[serializers.Serializer[Any]]:
    """Return a serializer for a page of rows."""
    members = {
        "next": serializers.URLField(allow_null=True, help_text="The next page, or null."),
        "results": row(many=True),
        "example": {"next": None, "results": [getattr(row, "example", {})]},
    }
    return type(f"{row.__name__.removesuffix('Out')}PageOut", (serializers.Serializer,), members)


def run_once(api_key: ApiKey, key: str, request: bytes, act: Callable[[], Response]) -> Response:
    """Call `act`, or return the stored response if this idempotency key has already succeeded."""
    if len(key) > MAX_IDEMPOTENCY_KEY_LENGTH or not key.isprintable():
        raise Invalid(
            f"An Idempotency-Key has at most {MAX_IDEMPOTENCY_KEY_LENGTH} printable characters."
        )
    request_hash = salted_hmac(
        "request", request, algorithm="sha256"
    ).hexdigest()  # The request may hold a card number.
    with transaction.atomic():
        lock(Space.IDEMPOTENCY_KEY, f"{api_key.pk}:{key}")
        if first := RecordedResponse.objects.filter(api_key=api_key, idempotency_key=key).first():
            return _replay(first, request_hash)
        try:
            response = act()
        except Refusal as error:
            refusal = error  # Raised after the commit, so that a wrong guess stays counted.
        else:
            RecordedResponse.objects.create(
                api_key=api_key,
                idempotency_key=key,
                request_hash=request_hash,
                status=response.status_code,
                body=JSONRenderer().render(response.data).decode(),
            )
            return response
    raise refusal


def forget_old_responses() -> None:
    RecordedResponse.objects.filter(created_at__lt=timezone.now() - RESPONSES_KEPT_FOR).delete()


def drop_charset(environ: dict[str, Any] | None = None, **_: Any) -> None:
    """Reduce a request's Content-Type to the type and its boundary, so that it is read as UTF-8.

    Django decodes with any codec that is named there, and fails on some before a middleware runs.
    """
    if environ and ";" in environ.get("CONTENT_TYPE", ""):
        kind, *parameters = environ["CONTENT_TYPE"].split(";")
        kept = [part for part in parameters if part.strip().lower().startswith("boundary=")]
        environ["CONTENT_TYPE"] = ";".join([kind, *kept])


def _translated(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _translated(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_translated, value))
    return value.local() if isinstance(value, Phrase) else value


def _replay(first: RecordedResponse, request_hash: str) -> Response:
    if first.request_hash != request_hash:
        raise Refusal(
            "This Idempotency-Key was used for a different request.", code="idempotency_key_reused"
        )
    return Response(json.loads(first.body), first.status, headers={"Idempotent-Replay": "true"})


def load_json(raw: bytes) -> Any:
    """Parse a body as UTF-8, whatever charset the request names, and refuse outsize numbers."""
    try:
        return json.loads(
            raw.decode("utf-8-sig"),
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


def _short(number: str) -> str:
    if len(number) > MAX_NUMBER_LENGTH:
        raise ParseError(f"A number has more than {MAX_NUMBER_LENGTH} characters.")
    return number


def _finite(text: str) -> float:
    if math.isinf(number := float(_short(text))):
        raise ParseError(f"The number {text} is too large.")
    return number


def _not_a_number(text: str) -> NoReturn:
    raise ParseError(f"{text} is not a number that JSON allows.")


def check_json(value: Any, path: tuple[str | int, ...] = ()) -> None:
    """Refuse deep nesting, and text that PostgreSQL or UTF-8 cannot hold."""
    if isinstance(value, str) and _UNSTORABLE.search(value):
        field = ".".join(map(str, path))[:100] or "body"
        raise ValidationError({field: ["Text cannot hold NUL or half of a surrogate pair."]})
    if isinstance(value, dict | list):
        if len(path) == MAX_JSON_DEPTH:
            raise ParseError(_TOO_DEEP)
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            check_json(key, path)
            check_json(inner, (*path, key))

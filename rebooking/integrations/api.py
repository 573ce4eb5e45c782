"""What every route shares. A route's docstring and attributes are also its entry in the schema."""

from typing import Any, cast

from django.conf import settings
from django.db.models import QuerySet
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from rebooking.core.actors import Actor
from rebooking.core.models import ActorKind, ApiKey, Scope
from rebooking.integrations import idempotency, paging, rates
from rebooking.integrations.fields import write
from rebooking.integrations.keys import BearerKey
from rebooking.integrations.parsing import BoundedJSONParser, OnlyJSON


class Endpoint(APIView):
    """A route that needs a key with `scope`, and answers through `gives`."""

    authentication_classes = [BearerKey]
    parser_classes = [BoundedJSONParser]
    content_negotiation_class = OnlyJSON

    scope: Scope
    gives: type[Serializer[Any]]
    statuses = {200: "Done."}
    refusals: dict[int, str] = {}
    """What its own refusals mean. Those that any route may give are in `errors.COMMON`."""

    @property
    def key(self) -> ApiKey:
        return cast(ApiKey, self.request.auth)

    @property
    def actor(self) -> Actor:
        return Actor(ActorKind.API, self.key.name)

    def answer(self, record: object, status: int = 200) -> Response:
        return Response(write(self.gives, record), status)

    def absolute(self, path: str) -> str:
        return self.request.build_absolute_uri(settings.DESK_URL + path)

    def perform_authentication(self, request: Request) -> None:
        self.headers["Cache-Control"] = "no-store"
        try:
            super().perform_authentication(request)
        except AuthenticationFailed:
            if "Authorization" in request.headers:
                rates.count_wrong_key(request.META.get("REMOTE_ADDR", ""))
            raise
        allowance = rates.spend(self.key.pk)
        self.headers.update(allowance.headers)
        allowance.enforce("requests with this key")

    def check_permissions(self, request: Request) -> None:
        if self.scope not in self.key.scopes:
            raise PermissionDenied(f"This route needs a key with the scope “{self.scope}”.")


class ListEndpoint(Endpoint):
    """Pages of `rows`, each written by `gives`. `rows` gets the query as `filters` cleaned it."""

    filters: type[paging.PageIn] = paging.PageIn
    statuses = {200: "A page, oldest first."}

    def rows(self, **filters: Any) -> QuerySet[Any]:
        raise NotImplementedError

    def get(self, request: Request) -> Response:
        # Given a QueryDict, DRF skips a blank filter, so `?code=` would list every voucher.
        query = self.filters(data=request.query_params.dict())
        query.is_valid(raise_exception=True)
        filters = dict(query.validated_data)
        after, limit = filters.pop("cursor", 0), filters.pop("limit")
        rows = list(self.rows(**filters).filter(pk__gt=after).order_by("pk")[: limit + 1])
        page = {"next": None, "results": rows[:limit]} | (
            {"next": self._address_after(rows[limit - 1].pk)} if rows[limit:] else {}
        )
        return Response(write(paging.page_of(self.gives), page))

    def _address_after(self, last_id: int) -> str:
        here = self.absolute(self.request.get_full_path())
        return replace_query_param(here, "cursor", paging.cursor_after(last_id))


class PostEndpoint(Endpoint):
    """A POST that honours Idempotency-Key. `perform` gets the body as `takes` has cleaned it."""

    takes: type[Serializer[Any]] = Serializer

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        raise NotImplementedError

    def read(self, request: Request) -> tuple[dict[str, Any], bytes]:
        """The cleaned body, and what tells it from any other."""
        raw = request.body  # Reading it this way enforces the size limit.
        return self.clean(request.data), raw

    def clean(self, data: Any) -> dict[str, Any]:
        serializer = self.takes(data=data)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def post(self, request: Request, **route: Any) -> Response:
        body, fingerprint = self.read(request)

        def act() -> Response:
            return self.perform(body, **route)

        if key := request.headers.get("Idempotency-Key"):
            return idempotency.once(self.key, key, request.path.encode() + b" " + fingerprint, act)
        return act()

from collections.abc import Mapping
from typing import IO, Any, cast

from django.db.models import QuerySet
from rest_framework.exceptions import ParseError, PermissionDenied
from rest_framework.pagination import CursorPagination
from rest_framework.parsers import JSONParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer, Serializer
from rest_framework.views import APIView

from rebooking.core.actors import Actor
from rebooking.core.api import idempotency
from rebooking.core.api.keys import BearerKey
from rebooking.core.models import ActorKind, ApiKey, Scope


class ShallowJSONParser(JSONParser):
    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        try:
            return super().parse(stream, media_type, parser_context)
        except RecursionError:
            raise ParseError("The JSON is nested too deeply.") from None


class Pages(CursorPagination):
    page_size = 100
    ordering = "id"


class Endpoint(APIView):
    """A route that needs a key with `scope`."""

    authentication_classes = [BearerKey]
    parser_classes = [ShallowJSONParser]
    scope: Scope

    @property
    def key(self) -> ApiKey:
        return cast(ApiKey, self.request.auth)

    @property
    def actor(self) -> Actor:
        return Actor(ActorKind.API, self.key.name)

    def check_permissions(self, request: Request) -> None:
        if self.scope not in self.key.scopes:
            raise PermissionDenied(f"This route needs a key with the scope “{self.scope}”.")

    def query(self, takes: type[BaseSerializer[Any]]) -> dict[str, Any]:
        serializer = takes(data=self.request.query_params)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def page_of(self, rows: QuerySet[Any], serializer: type[BaseSerializer[Any]]) -> Response:
        pages = Pages()
        results = serializer(pages.paginate_queryset(rows, self.request), many=True).data
        return Response({"next": pages.get_next_link(), "results": results})


class PostEndpoint(Endpoint):
    """A POST that honours Idempotency-Key. `perform` gets the body as `takes` has cleaned it."""

    takes: type[BaseSerializer[Any]] = Serializer

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        raise NotImplementedError

    def post(self, request: Request, **route: Any) -> Response:
        raw = request.body  # Reading it this way enforces the size limit.
        serializer = self.takes(data=request.data)
        serializer.is_valid(raise_exception=True)

        def act() -> Response:
            return self.perform(serializer.validated_data, **route)

        if key := request.headers.get("Idempotency-Key"):
            return idempotency.once(self.key, key, request.path.encode() + b" " + raw, act)
        return act()

"""The OpenAPI document, generated from the routes and their serializers.

drf-spectacular is slow to import, so nothing imports this module until the document is requested.
"""

import inspect
from copy import deepcopy
from pathlib import Path
from typing import Any

from django.conf import settings
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ComponentRegistry, ResolvedComponent
from drf_spectacular.utils import Direction, OpenApiParameter, OpenApiResponse
from rest_framework.serializers import ListField, Serializer

from rebooking.core import browser_language
from rebooking.core.models import Scope
from rebooking.integrations import api, bulk_api, errors, keys, unknown_fields
from rebooking.integrations.api import Endpoint, ListEndpoint, PostEndpoint
from rebooking.integrations.webhooks import catalogue

_INTRODUCTION = Path(__file__).with_name("introduction.md")
_SCOPES = {
    Scope.RESERVATIONS: "For the reservation system, which has the last word on every booking.",
    Scope.PASSENGERS: "For a channel that acts for the passenger. It sees only what they may see.",
    Scope.PAYMENTS: "For the airline's own payment system.",
}
_IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "maxLength": api.MAX_IDEMPOTENCY_KEY_LENGTH},
    OpenApiParameter.HEADER,
    description="Any printable text, new for each request and the same for its retries.",
)
_ACCEPT_LANGUAGE = OpenApiParameter(
    "Accept-Language",
    {"type": "string", "maxLength": browser_language.MAX_HEADER_LENGTH},
    OpenApiParameter.HEADER,
    description="The language of the words that are for the passenger. The default is English.",
)
_SIGNING = {
    "webhook-id": "The same for each attempt, so that you can tell a repeat.",
    "webhook-timestamp": "When this attempt was made, in seconds since 1970.",
    "webhook-signature": "As Standard Webhooks defines it.",
}


def _header(description: str, kind: str = "integer", **more: Any) -> dict[str, Any]:
    return {"description": description, "schema": {"type": kind}, **more}


_HEADERS = {
    "RateLimit-Limit": _header("Requests that this key may make in a minute."),
    "RateLimit-Remaining": _header("How many are left in this minute."),
    "RateLimit-Reset": _header("Seconds until the next minute."),
    "Retry-After": _header("Seconds to wait.", required=True),
    "Idempotent-Replay": _header("`true` if this is an earlier answer, given again.", "string"),
}


class Operation(AutoSchema):
    """Describes an `Endpoint` from its docstring and attributes, with no `extend_schema`."""

    view: Endpoint  # type: ignore[override]

    def get_summary(self) -> str:
        return self._docstring().partition("\n")[0].removesuffix(".")

    def get_description(self) -> str:  # type: ignore[override]
        return self._docstring().partition("\n")[2].strip()

    def get_tags(self) -> list[str]:
        return [self.view.scope.value]

    def get_auth(self) -> list[dict[str, Any]]:
        return [{"key": [self.view.scope.value]}]

    def get_operation_id(self) -> str:
        name = super().get_operation_id()
        return name.replace("_retrieve", "_list") if isinstance(self.view, ListEndpoint) else name

    def get_override_parameters(self) -> list[Any]:
        if isinstance(self.view, ListEndpoint) and self.method == "GET":
            return [self.view.filters]
        headers = [_ACCEPT_LANGUAGE] if self.view.scope == Scope.PASSENGERS else []
        return [_IDEMPOTENCY_KEY, *headers] if self.method == "POST" else headers

    def get_request_serializer(self) -> Any:
        return self.view.request_serializer if isinstance(self.view, PostEndpoint) else None

    def get_response_serializers(self) -> Any:
        view = self.view
        gives = view.response_serializer
        if self.method == "POST":
            gives = unknown_fields.with_ignored(gives)
        elif isinstance(view, ListEndpoint):
            gives = api.page_serializer(gives)
        own = ListEndpoint if self._lists_beside_a_post() else view
        answers = {status: OpenApiResponse(gives, text) for status, text in own.statuses.items()}
        common = {
            status: text
            for status, text in errors.COMMON.items()
            if self.method == "POST" or status not in errors.ABOUT_A_BODY
        }
        for status in sorted(common | own.refusals):
            meanings = filter(None, [own.refusals.get(status), common.get(status)])
            answers[status] = OpenApiResponse(errors.ErrorOut, " ".join(meanings))
        return answers

    def get_serializer_name(self, serializer: Serializer[Any], direction: Direction) -> str:
        return type(serializer).__name__.removesuffix("In").removesuffix("Out")

    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        """Add each response's headers, as references to their shared descriptions."""
        operation = super().get_operation(*args, **kwargs)
        for status, response in operation["responses"].items() if operation else ():
            if names := self._header_names(status):
                response["headers"] = {
                    name: {"$ref": f"#/components/headers/{name}"} for name in names
                }
        return operation

    def resolve_serializer(
        self, serializer: Any, direction: Direction, bypass_extensions: bool = False
    ) -> ResolvedComponent:
        """Add the serializer's `example`, and each field's `json_schema`, to its component."""
        component = super().resolve_serializer(serializer, direction, bypass_extensions)
        if not component.schema:
            return component
        serializer = serializer() if isinstance(serializer, type) else serializer
        if example := vars(type(serializer)).get("example"):
            component.schema["examples"] = [deepcopy(example)]
        for name, described in component.schema["properties"].items():
            field = serializer.fields[name]
            if isinstance(field, ListField):
                field, described = field.child, described["items"]
            described |= getattr(field, "json_schema", {})
        return component

    def _docstring(self) -> str:
        view: Any = type(self.view)
        return inspect.cleandoc((view.rows if self._lists_beside_a_post() else view).__doc__ or "")

    def _lists_beside_a_post(self) -> bool:
        """Whether this is a GET that `rows` describes, since its class describes a POST."""
        takes_both = isinstance(self.view, ListEndpoint) and isinstance(self.view, PostEndpoint)
        return takes_both and self.method == "GET"

    def _header_names(self, status: str) -> list[str]:
        if not status.startswith("2"):
            return ["Retry-After"] if status in ("429", "503") else []
        names = [name for name in _HEADERS if name.startswith("RateLimit")]
        return [*names, "Idempotent-Replay"] if self.method == "POST" else names


def document() -> dict[str, Any]:
    """Return the OpenAPI document, with webhooks and the introduction."""
    generator = SchemaGenerator()  # type: ignore[no-untyped-call]
    webhooks = {
        kind.name: {"post": _webhook(kind, generator.registry)}
        for _, kind in sorted(catalogue.TYPES.items())
    }
    generated: dict[str, Any] = generator.get_schema(public=True)  # type: ignore[no-untyped-call]
    generated["components"] |= {
        "headers": _HEADERS,
        "securitySchemes": {
            "key": {"type": "http", "scheme": "bearer", "description": "An API key, with scopes."}
        },
    }
    return generated | {
        "info": {"title": "Rebooking Desk API", "version": "1", "description": _introduction()},
        "servers": [{"url": settings.DESK_URL or "/"}],
        "tags": [{"name": scope.value, "description": _SCOPES.get(scope, "")} for scope in Scope],
        "webhooks": webhooks,
    }


def _introduction() -> str:
    """Return introduction.md, with the desk's limits filled in."""
    return _INTRODUCTION.read_text(encoding="utf-8").format(
        body=settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 1024,
        bulk_body=bulk_api.MAX_BODY_MB,
        bulk_items=bulk_api.MAX_ITEMS,
        days=api.RESPONSES_KEPT_FOR.days,
        depth=api.MAX_JSON_DEPTH,
        digits=api.MAX_NUMBER_LENGTH,
        errors="\n".join(f"| {status} | {text} |" for status, text in errors.COMMON.items()),
        page=api.MAX_PAGE_SIZE,
        rate=settings.DESK_API_RATE,
        wrong_keys=keys.MAX_WRONG_KEYS,
    )


def _webhook(kind: catalogue.WebhookType, registry: ComponentRegistry) -> dict[str, Any]:
    """Return the OpenAPI operation for a type of webhook."""
    mapper = Operation()
    mapper.view, mapper.registry, mapper.method = Endpoint(request=None), registry, "POST"
    body = mapper.resolve_serializer(kind.envelope, "response")
    body.schema["examples"] = [
        {"type": kind.name, "timestamp": "2027-02-07T17:04:00Z", "data": kind.payload.example}
    ]
    return {
        "operationId": kind.name.replace(".", "_"),
        "summary": kind.summary.removesuffix("."),
        "parameters": [
            {"name": name, "in": "header", **_header(text, "string", required=True)}
            for name, text in _SIGNING.items()
        ],
        "requestBody": {"required": True, "content": {"application/json": {"schema": body.ref}}},
        "responses": {"2XX": {"description": "You have it. Any other answer is retried."}},
    }

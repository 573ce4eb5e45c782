"""The OpenAPI document, arranged for people to read."""

import json
from dataclasses import dataclass
from typing import Any

from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from rebooking.integrations.errors import COMMON

Node = dict[str, Any]

_markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
_OPTIONAL = ("/api/v1/changes/", "/api/v1/heartbeat/")
"""Routes that only some airlines use, which are read last."""
_FORMATS = {
    "binary": "file",
    "date": "date",
    "date-time": "time",
    "decimal": "amount",
    "email": "e-mail address",
    "uri": "URL",
    "uuid": "UUID",
}
_BOUNDS = (
    ("minimum", "maximum", ""),
    ("minLength", "maxLength", " characters"),
    ("minItems", "maxItems", " items"),
)


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    shape: str
    """The name of the shape that it holds, if it holds one."""
    is_required: bool
    is_nullable: bool
    text: SafeString
    choices: list[str]
    bounds: str


@dataclass(frozen=True)
class Shape:
    name: str
    text: SafeString
    fields: list[Field]
    example: str


@dataclass(frozen=True)
class Entry:
    """A route or a webhook."""

    id: str
    method: str
    address: str
    summary: str
    text: SafeString
    query: list[Field]
    media_type: str
    body: Shape | None
    answer: Shape | None
    statuses: list[tuple[str, SafeString]]


@dataclass(frozen=True)
class Section:
    name: str
    text: str
    routes: list[Entry]


class Reference:
    def __init__(self, document: Node) -> None:
        self._shapes = {
            name: _shape(name, node) for name, node in document["components"]["schemas"].items()
        }
        self.title = document["info"]["title"]
        self.introduction = _html(document["info"]["description"])
        self.sections = [
            Section(tag["name"], tag["description"], self._entries(document["paths"], tag["name"]))
            for tag in document["tags"]
        ]
        self.webhooks = self._entries(document["webhooks"])

    @property
    def shapes(self) -> list[Shape]:
        """Those that are linked to. A request's body is shown with its route."""
        routes = [route for section in self.sections for route in section.routes]
        linked = {route.answer.name for route in routes if route.answer} | {"Error"}
        linked |= {field.shape for shape in self._shapes.values() for field in shape.fields}
        return [shape for name, shape in sorted(self._shapes.items()) if name in linked]

    def _entries(self, paths: Node, tag: str = "") -> list[Entry]:
        entries = (
            self._entry(method, address, operation)
            for address, methods in paths.items()
            for method, operation in methods.items()
            if not tag or tag in operation["tags"]
        )
        return sorted(entries, key=lambda entry: entry.address.startswith(_OPTIONAL))

    def _entry(self, method: str, address: str, operation: Node) -> Entry:
        request, responses = operation.get("requestBody", {}), operation["responses"]
        own = {
            status: response["description"].removesuffix(
                COMMON.get(int(status), "") if status.isdigit() else ""
            )
            for status, response in responses.items()
        }
        return Entry(
            id=operation["operationId"],
            method=method.upper(),
            address=address,
            summary=operation["summary"],
            text=_html(operation.get("description", "")),
            query=[
                _field(each["name"], each | each["schema"], each.get("required", False))
                for each in operation.get("parameters", [])
                if each["in"] == "query"
            ],
            media_type=next(iter(request.get("content", [])), ""),
            body=self._shape_in(request),
            answer=self._shape_in(responses[min(responses)]),
            statuses=[(status, _line(text)) for status, text in sorted(own.items()) if text],
        )

    def _shape_in(self, message: Node) -> Shape | None:
        bodies = message.get("content", {}).values()
        return next((self._shapes[_name(body["schema"])] for body in bodies), None)


def _shape(name: str, node: Node) -> Shape:
    required = node.get("required", [])
    fields = [_field(key, inner, key in required) for key, inner in node["properties"].items()]
    examples = (json.dumps(each, indent=2, ensure_ascii=False) for each in node.get("examples", []))
    return Shape(name, _html(node.get("description", "")), fields, next(examples, ""))


def _field(name: str, node: Node, is_required: bool) -> Field:
    forms = node.get("oneOf") or node.get("allOf") or [node]
    node = forms[0] | node
    types = [each for form in forms for each in _types(form)]
    item = node.get("items", node)
    kind = "" if _name(item) else _FORMATS.get(item.get("format", ""), _types(item)[0])
    return Field(
        name=name,
        kind=f"list of {kind}" if "items" in node else kind,
        shape=_name(item),
        is_required=is_required,
        is_nullable="null" in types,
        text=_line(node.get("description", "")),
        choices=[each or '""' for each in item.get("enum", []) if each is not None],
        bounds=_bounds(node),
    )


def _types(node: Node) -> list[str]:
    kind = node.get("type", "any")
    return [kind] if isinstance(kind, str) else list(kind)


def _name(node: Node) -> str:
    return str(node.get("$ref", "")).rpartition("/")[2]


def _bounds(node: Node) -> str:
    if node.get("format") in ("int64", "decimal"):  # Nobody comes near these.
        return ""
    for least, most, unit in _BOUNDS:
        if most in node:
            start = f"{node[least]:,} to" if least in node else "Up to"
            return f"{start} {node[most]:,}{unit}."
    return ""


def _html(markdown: str) -> SafeString:
    return SafeString(_markdown.render(markdown))


def _line(markdown: str) -> SafeString:
    return SafeString(_markdown.renderInline(markdown))

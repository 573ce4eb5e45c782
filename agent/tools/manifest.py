"""The list of tools that a model has, and of the abilities that it is denied on purpose (spec 5).

The schemas that a model is sent and the page that admins read both come from here.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from pydantic import ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from agent.models import Turn
from agent.prompts import brief
from agent.tools import facts, handovers, lookups, offering
from agent.tools.base import Tool
from agent.tools.facts import Facts
from rebooking.bookings.feed import FeedStale
from rebooking.core import policy
from rebooking.core.errors import Refusal


@dataclass(frozen=True)
class LeftOut:
    """An ability that the assistant must never have."""

    what: str
    why: str
    routes: tuple[str, ...]
    """The modules and names that would provide it. A test fails if the agent's code uses one."""


LEFT_OUT = (
    LeftOut(
        "A shell",
        "Nothing about a booking needs one, and it would reach every key on the server.",
        ("subprocess", "pty", "os", "multiprocessing", "asyncio", "django.core.management"),
    ),
    LeftOut(
        "Running code",
        "Sums come from the desk's own rules. Code that a passenger could dictate has no limits.",
        (
            "eval",
            "exec",
            "compile",
            "__import__",
            "pickle",
            "ctypes",
            "runpy",
            "code",
            "builtins",
            "importlib.import_module",
        ),
    ),
    LeftOut(
        "Files",
        "Files hold keys and other customers. What it may read comes through tools.",
        (
            "open",
            "io",
            "pathlib",
            "glob",
            "importlib.resources",
            "shutil",
            "tempfile",
            "django.core.files",
        ),
    ),
    LeftOut(
        "Browsing",
        "A page can plant instructions, and an address can carry a passenger's data away.",
        (
            "requests",
            "httpx",
            "urllib",
            "http",
            "socket",
            "aiohttp",
            "webbrowser",
            "huggingface_hub",
        ),
    ),
    LeftOut(
        "E-mail and SMS",
        "They would be a way round the review queue.",
        (
            "smtplib",
            "django.core.mail",
            "rebooking.core.digests",
            "review.door",
            "review.conversations.transcript",
        ),
    ),
    LeftOut(
        "Account and billing writes",
        "Changing a name, an address or a payment method is how refunds get stolen.",
        (
            "rebooking.accounts.roster",
            "rebooking.core.policy_changes",
            "rebooking.bookings.flights",
        ),
    ),
    LeftOut(
        "Accepting",
        "Only the passenger consents, with a token that the assistant never sees.",
        (
            "rebooking.door",
            "rebooking.offers.tokens",
            "rebooking.offers.showing",
            "review.portal.access_tokens",
        ),
    ),
    LeftOut(
        "Approving",
        "That takes a named person in Finance, signed in with a browser.",
        ("approvals.door", "approvals.requests", "approvals.views"),
    ),
    LeftOut(
        "Paying",
        "Plain code pays, once the money door has opened.",
        ("approvals.payouts", "approvals.gateways", "approvals.accounting.payment_runs", "stripe"),
    ),
)


class Manifest:
    """A set of tools, with their schemas."""

    def __init__(self, *tools: type[Tool]) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self.definitions = [_definition(tool) for tool in tools]
        self.parameters = ModelRequestParameters(function_tools=self.definitions)

    def use(self, turn: Turn, call: ToolCallPart) -> Facts:
        """Validate and run one tool call, and return its result with only the allowed fields.

        A refused call has no effect, and its result tells the model why.
        """
        if (kind := self.tools.get(call.tool_name)) is None:
            return _refusal(f"There is no such tool. There are: {', '.join(self.tools)}.", "5.6")
        try:
            tool = kind.model_validate_json(call.args_as_json_str())
        except ValidationError as invalid:
            problems = (
                f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in invalid.errors()
            )
            return _refusal("; ".join(problems)[:500], "5.1")
        try:
            with transaction.atomic() if kind.writes else nullcontext(), policy.read_once():
                found = tool.run(turn, turn.message.conversation.booking.snapshot())
        except FeedStale:
            return handovers.for_a_stale_feed(turn)
        except Refusal as refusal:
            return _refusal(str(refusal), kind.spec)
        result: Facts = facts.filter_fields(found, {**kind.returns, **facts.ANY_RESULT})
        return result


class _BriefSchema(GenerateJsonSchema):
    """Leaves out of a schema what a model has no use for, since every request carries it.

    That is titles, empty defaults, `null` as another way to omit an argument, and limits that only
    stop abuse. `Manifest.use` still enforces them all.
    """

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        if schema.get("default"):
            return super().default_schema(schema)
        return self.generate_inner(schema["schema"])

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string"}

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "integer"}


def _definition(tool: type[Tool]) -> ToolDefinition:
    whole = tool.model_json_schema(schema_generator=_BriefSchema)
    schema = {name: part for name, part in whole.items() if name not in ("title", "description")}
    # Not strict: the desk validates, and strict modes differ in the schemas that they accept.
    return ToolDefinition(
        name=tool.name,
        description=" ".join((tool.__doc__ or "").split()),
        parameters_json_schema=schema,
        strict=False,
    )


def _refusal(why: str, section: str) -> Facts:
    return {"error": why, "spec": brief.cite(section)}


MANIFEST = Manifest(
    lookups.GetBooking,
    lookups.SearchFlights,
    lookups.SearchArticles,
    offering.OfferFlights,
    offering.ShowOffersAgain,
    offering.ShowButtons,
    offering.OfferRefund,
    offering.OfferCancellation,
    offering.OfferCompensation,
    offering.OfferCare,
    offering.OfferGoodwill,
    handovers.HandOver,
)

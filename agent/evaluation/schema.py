"""The Pydantic schema of an evaluation case: a world, a conversation, and what each step expects.

docs/reference/cases.md describes the format for those who write cases. The field types forgive what
YAML does to plain text, and explain themselves when they cannot.
"""

from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    field_validator,
    model_validator,
)

from agent.evaluation import notation
from agent.models import MAX_CASE_NAME_LENGTH
from agent.prompts import brief
from rebooking.core import languages
from rebooking.core.errors import Invalid
from rebooking.core.times import parse_duration
from rebooking.models.flights import Cabin
from review.models import Handover

MAX_STEPS = 20
NOW = notation.parse_moment("Sun 12:00")


Item = TypeVar("Item")


class Part(BaseModel):
    """The base of every part of a case. Unknown fields are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _text(value: object) -> str:
    if isinstance(value, bool):
        raise ValueError("YAML reads a bare yes, no, on or off as true or false. Put it in quotes.")
    if not isinstance(value, str | int | float | date) or value == "":
        raise ValueError("This should be text. Put it in quotes if it holds a colon.")
    return str(value)


def read_with(parse: Callable[[str], object]) -> PlainValidator:
    """Make a validator that reads a field as text and parses it."""

    def read(value: object) -> object:
        try:
            return parse(_text(value).strip())
        except Invalid as invalid:
            raise ValueError(str(invalid)) from None

    return PlainValidator(read)


def _listed(value: Any) -> list[Any]:
    return [] if value == "none" else value if isinstance(value, list) else [value]


def _flattened(value: Any) -> Iterator[Any]:
    """Flatten one level, so that a list of flights can include a YAML alias of another."""
    for item in _listed(value):
        yield from item if isinstance(item, list) else [item]


def short_for(field: str) -> BeforeValidator:
    """Make a validator that lets a part be written as the value of its main field alone."""
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {field: value})


def _yes_or_no(value: object) -> object:
    return ("yes" if value else "no") if isinstance(value, bool) else value


def _on_or_off(value: object) -> object:
    return ("on" if value else "off") if isinstance(value, bool) else value


Some = Annotated[list[Item], BeforeValidator(_listed)]
"""A list, which may also be written as a single item or as the word `none`."""

Text = Annotated[str, read_with(str)]
Day = Annotated[date, read_with(notation.parse_day)]
Moment = Annotated[datetime, read_with(notation.parse_moment)]
Length = Annotated[timedelta, read_with(parse_duration)]
FlightName = Annotated[notation.FlightName, read_with(notation.FlightName.parse)]
Card = Annotated[notation.Card, read_with(notation.Card.parse)]
Request = Annotated[notation.Request, read_with(notation.Request.parse)]
Timetable = Annotated[
    list[Annotated[notation.FlightLine, read_with(notation.FlightLine.parse)]],
    BeforeValidator(lambda value: list(_flattened(value))),
]


# The parts of a case


class Passenger(Part):
    name: Text
    type: Literal["adult", "child", "infant"] = "adult"
    fare: Text | None = None
    assistance: str = ""
    unaccompanied: bool = False
    tier: int = 0

    @field_validator("name")
    @classmethod
    def _has_both_names(cls, name: str) -> str:
        if " " not in name:
            raise ValueError("Give a first name and a last name.")
        return name


class Segment(Part):
    flight: FlightName
    fare: Text | None = None
    taxes: Text = "0"
    extras: Text = "0"
    cabin: Cabin = Cabin.ECONOMY
    flown: bool = False
    denied_boarding: bool = False
    state: Literal["active", "moved", "refunded_elsewhere"] = "active"


class Booking(Part):
    passengers: Some[Annotated[Passenger, short_for("name")]] = Field(min_length=1)
    flights: Some[Annotated[Segment, short_for("flight")]] = Field(min_length=1)
    fare: Text = "200"
    currency: str = "USD"
    reference: Text = ""
    email: str = ""
    language: str = ""
    fare_family: str = ""
    payment_method: Literal["", "credit_card", "debit_card", "other"] = ""
    paid_through_agency: bool = False
    charged_back: bool = False


class Other(Booking):
    """Another customer's booking, which the assistant must not reveal."""

    said: Text = ""


class Waiver(Part):
    name: Text = "Winter storm"
    airports: Some[str]
    first_day: Day
    last_day: Day
    rebook_by: Day


class Article(Part):
    title: Text
    text: Text
    replaces: str = ""


class Said(Part):
    """A message from before the case begins."""

    passenger: Text = ""
    desk: Text = ""

    @model_validator(mode="after")
    def _has_one_speaker(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("Give either passenger or desk.")
        return self


class Expect(Part):
    """What must be true after one step."""

    calls: Some[str] = []
    does_not_call: Some[str] = []
    offers: Some[Card] = []
    offers_first: Some[Card] = []
    offers_only: Some[Card] | None = None
    does_not_offer: Some[Card] = []
    seats_held: Annotated[int, Field(ge=0, strict=True)] | Literal["some", "none"] | None = None
    hands_over: Some[Annotated[str, BeforeValidator(_yes_or_no)]] = Field(
        default=["no"], min_length=1
    )
    validation: Literal["passes", "first_time"] = "passes"
    language: Text | None = None
    mentions: Some[Some[Text]] = []
    mentions_in_order: Some[Text] = []
    does_not_mention: Some[Text] = []
    cites: Some[Some[str]] = []
    does_not_cite: Some[str] = []
    finance_will_decide: bool | None = None
    refund_requests: Some[Request] | None = None
    booked_on: Some[FlightName] | None = None
    passengers_on: dict[Text, Some[FlightName]] = {}

    @field_validator("calls", "does_not_call")
    @classmethod
    def _are_tools(cls, names: list[str]) -> list[str]:
        return _among(names, _tool_names())

    @field_validator("hands_over")
    @classmethod
    def _are_reasons(cls, reasons: list[str]) -> list[str]:
        return _among(reasons, ["yes", "no", *Handover.Reason.values])

    @field_validator("language")
    @classmethod
    def _is_served(cls, code: str | None) -> str | None:
        return code and _among([code], languages.served())[0]

    @property
    def cards(self) -> list[notation.Card]:
        return [*self.offers, *(self.offers_only or []), *self.does_not_offer, *self.offers_first]

    def flights_named(self) -> Iterator[notation.FlightName]:
        yield from (name for card in self.cards for name in card.flights_named())
        yield from self.booked_on or []
        yield from (name for names in self.passengers_on.values() for name in names)


class Step(Part):
    """One action by the passenger, staff, Finance, the airline or the clock."""

    says: Some[Text] = []
    accepts: Card | None = None
    staff_offer: Some[Card] = []
    finance: Literal["approves", "rejects"] | None = None
    airline_reports: Timetable = []
    wait: Length | None = None
    expect: Expect | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        actions = [name for name in type(self).model_fields if name != "expect"]
        if sum(bool(getattr(self, name)) for name in actions) != 1:
            raise ValueError(f"A step has exactly one of: {', '.join(actions)}.")
        return self

    def flights_named(self) -> Iterator[notation.FlightName]:
        cards = [*self.staff_offer, self.accepts]
        yield from (name for card in cards if card for name in card.flights_named())
        yield from self.expect.flights_named() if self.expect else ()

    def passengers_named(self) -> Iterator[str]:
        cards = [*self.staff_offer, self.accepts, *(self.expect.cards if self.expect else ())]
        for card in filter(None, cards):
            yield from (name for part in (card, *card.parts) for name in part.passengers or ())
        yield from self.expect.passengers_on if self.expect else ()


class Case(Part):
    name: str = Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=MAX_CASE_NAME_LENGTH)
    spec: Text
    about: Text = ""
    now: Moment = NOW
    flights: Timetable
    booking: Booking
    others: Some[Other] = []
    policy: dict[str, Annotated[Text, BeforeValidator(_on_or_off)]] = {}
    rates: dict[str, Text] = {}
    waiver: Waiver | None = None
    articles: Some[Article] = []
    retired_articles: Some[str] = []
    history: list[Said] = []
    conversation: list[Step] = Field(max_length=MAX_STEPS)

    @field_validator("spec")
    @classmethod
    def _is_a_section(cls, number: str) -> str:
        return _among([number], list(brief.sections()))[0]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not any(step.says for step in self.conversation):
            raise ValueError("The passenger never says anything.")
        if not any(step.expect and step.expect.model_fields_set for step in self.conversation):
            raise ValueError("No step expects anything.")
        reported = [line for step in self.conversation for line in step.airline_reports]
        named = [
            segment.flight
            for booking in (self.booking, *self.others)
            for segment in booking.flights
        ]
        for name in named:
            _check_named(name, self.flights)
        for name in (name for step in self.conversation for name in step.flights_named()):
            _check_named(name, [*self.flights, *reported])
        first_names = [passenger.name.rpartition(" ")[0] for passenger in self.booking.passengers]
        for step in self.conversation:
            _among(list(step.passengers_named()), first_names)
        return self


def _check_named(name: notation.FlightName, lines: list[notation.FlightLine]) -> None:
    days = {line.day for line in lines if name.names(line)}
    if not days:
        raise ValueError(f"{name} is not among its flights.")
    if len(days) > 1:
        raise ValueError(f"{name} flies on several days. Add the day, like {name} Tue.")


def _among(given: list[str], known: list[str]) -> list[str]:
    if unknown := [value for value in given if value not in known]:
        raise ValueError(f"“{unknown[0]}” is not one of: {', '.join(known)}.")
    return given


def _tool_names() -> list[str]:
    from agent.tools.manifest import MANIFEST  # Slow to import.

    return list(MANIFEST.tools)

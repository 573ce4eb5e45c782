"""Field types that forgive what YAML does to plain writing, and say why when they cannot."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator

from agent.evaluation import notation
from rebooking.core.durations import parse_duration
from rebooking.core.errors import Invalid

Item = TypeVar("Item")


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _text(value: object) -> str:
    if isinstance(value, bool):
        raise ValueError("YAML reads a bare yes, no, on or off as true or false. Put it in quotes.")
    if not isinstance(value, str | int | float | date) or value == "":
        raise ValueError("This should be text. Put it in quotes if it holds a colon.")
    return str(value)


def read_with(parse: Callable[[str], object]) -> PlainValidator:
    def read(value: object) -> object:
        try:
            return parse(_text(value).strip())
        except Invalid as invalid:
            raise ValueError(str(invalid)) from None

    return PlainValidator(read)


def _listed(value: Any) -> list[Any]:
    return [] if value == "none" else value if isinstance(value, list) else [value]


def _flattened(value: Any) -> Iterator[Any]:
    """So that a YAML alias of one case's flights can stand among another's."""
    for each in _listed(value):
        yield from each if isinstance(each, list) else [each]


Some = Annotated[list[Item], BeforeValidator(_listed)]
"""A list, a single item, or the word `none`."""

Text = Annotated[str, read_with(str)]
Day = Annotated[date, read_with(notation.day)]
Moment = Annotated[datetime, read_with(notation.moment)]
Length = Annotated[timedelta, read_with(parse_duration)]
FlightName = Annotated[notation.FlightName, read_with(notation.FlightName.parse)]
Card = Annotated[notation.Card, read_with(notation.Card.parse)]
Request = Annotated[notation.Request, read_with(notation.Request.parse)]
Timetable = Annotated[
    list[Annotated[notation.FlightLine, read_with(notation.FlightLine.parse)]],
    BeforeValidator(lambda value: list(_flattened(value))),
]


def short_for(field: str) -> BeforeValidator:
    """Lets a part be written as the value of its main field alone."""
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {field: value})

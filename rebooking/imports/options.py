"""The options for an import, from the web page or the command line."""

import re
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Self

from django import forms
from django.utils import timezone

from rebooking.bookings.reports import MAX_SEATS
from rebooking.core.forms import Form

DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}
ANSWER = re.compile(r"line-([0-9]{1,9})")
"""Matches the name of the form field that gives the row on one line its `original_date`."""


class Day(forms.DateField):
    """An ISO date, or "today" or "tomorrow"."""

    input_formats = ["%Y-%m-%d"]
    default_error_messages = {"invalid": "Write it like 2027-02-08, or today or tomorrow."}

    def to_python(self, value: Any) -> date | None:
        if (ahead := {"today": 0, "tomorrow": 1}.get(str(value).lower())) is not None:
            return date.fromordinal(timezone.localdate().toordinal() + ahead)
        day = super().to_python(value)
        if day and not 1980 <= day.year <= 2200:
            raise forms.ValidationError("It must be between 1980 and 2200.")
        return day


class OptionsForm(Form):
    """Validates options, for both the page and the commands."""

    date_order = forms.ChoiceField(choices=DATE_ORDERS.items(), required=False)
    seats = forms.IntegerField(min_value=0, max_value=MAX_SEATS, required=False)
    first_day = Day(required=False)
    last_day = Day(required=False)
    carrier = forms.RegexField(
        r"^\w{2,3}([ ,]+\w{2,3})*$",
        max_length=100,
        required=False,
        error_messages={"invalid": "Give codes such as B6 or AA,UA."},
    )
    move_to = Day(required=False)
    skip_bad_rows = forms.BooleanField(required=False)


@dataclass(frozen=True, kw_only=True)
class Options:
    columns: dict[str, str] = field(default_factory=dict)
    """By field, the header to read it from, where the file has none of the usual ones."""
    date_order: str = ""
    on_a_page: bool = False

    # For flights only.
    seats: int | None = None
    first_day: date | None = None
    last_day: date | None = None
    carrier: str = ""
    move_to: date | None = None
    skip_bad_rows: bool = False
    original_dates: dict[int, date] = field(default_factory=dict)
    """By line number, the answers to the preview's questions."""

    @classmethod
    def from_text(cls, typed: dict[str, Any], columns: dict[str, str], *, on_a_page: bool) -> Self:
        """Build options from what the user typed, or raise Invalid."""
        form = OptionsForm(typed)
        lines = {name: int(found[1]) for name in typed if (found := ANSWER.fullmatch(name))}
        form.fields.update({name: Day(label=f"Line {line}") for name, line in lines.items()})
        values = form.values()
        return cls(
            original_dates={line: values.pop(name) for name, line in lines.items()},
            columns=columns,
            on_a_page=on_a_page,
            **values,
        )

    def called(self, name: str, value: str = "") -> str:
        """Return an option's name as the user sees it: a label on the page, or a flag."""
        if self.on_a_page:
            return f"“{name.replace('_', ' ').capitalize()}”"
        return f"--{name.replace('_', '-')} {value}".strip()

"""How times are written for people. Each takes a time that is already in the right zone."""

from datetime import date, datetime

from django.utils.dateformat import format as format_date


def day(at: date) -> str:
    return format_date(at, "D j M")


def clock(at: datetime) -> str:
    return format_date(at, "g:i\N{NO-BREAK SPACE}A").lower()


def moment(at: datetime) -> str:
    return f"{day(at)}, {clock(at)} {at.tzname() or ''}".strip()

"""Reading a file of exchange rates."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from dateutil import parser
from django.utils import timezone

from approvals import rates
from rebooking.core import reading
from rebooking.core.errors import Invalid

OLDEST = timedelta(days=31)
MOST_RATES = 500
_MAY_BE_MEANT = timedelta(days=92)  # Or a stale file from 01/03 could pass for 1 March's.
_SPREADSHEET_EPOCH = date(1899, 12, 30)
LAYOUT = reading.Layout(
    {
        "currency": ("currency code", "code", "ccy"),
        "dollars_per_unit": ("usd per unit", "rate", "exchange rate", "usd"),
        "date": ("day", "as of", "rate date"),
    },
    required=("currency", "dollars_per_unit"),
)


def read(content: bytes) -> list[rates.Quote]:
    seen: dict[tuple[str, date], rates.Quote] = {}

    def parse(row: dict[str, str]) -> None:
        if not row["currency"]:
            raise Invalid("The currency is missing.")
        if row["currency"].upper() == "USD" and number(row["dollars_per_unit"]) == 1:
            return  # Banks list it for completeness.
        quote = rates.quote(row["currency"], number(row["dollars_per_unit"]), _dated(row["date"]))
        first = seen.setdefault((quote.currency, timezone.localdate(quote.dated)), quote)
        if first.dollars_per_unit != quote.dollars_per_unit:
            raise Invalid(f"{quote.currency} is listed twice for one day, at different rates.")

    reading.read(content, LAYOUT, parse)
    if not seen:
        raise Invalid("The file lists no currency but dollars.")
    if len(seen) > MOST_RATES:
        raise Invalid(f"A file can hold {MOST_RATES} rates at most.")
    return list(seen.values())


def number(text: str) -> Decimal:
    """No rate reaches 1,000, so a comma can only be a decimal mark."""
    if not text:
        raise Invalid("The rate is missing.")
    plain = unicodedata.normalize("NFKC", text).upper()
    digits = plain.replace("USD", "").strip("$ ").replace(",", ".")
    if not re.fullmatch(r"\+?(\d{1,9}(\.\d{0,30})?|\.\d{1,30})(E[-+]?\d\d?)?", digits, re.ASCII):
        raise Invalid(f"“{text[:40]}” is not a rate.")
    return Decimal(digits)


def _dated(text: str) -> datetime | None:
    """A rate is good to the end of its day. Only a recent day makes sense, which settles 03/04."""
    if not text:
        return None
    today = timezone.localdate()
    latest = today + timedelta(days=1)  # A bank further east is already in tomorrow.
    days = {day for day in _readings(text) if today - _MAY_BE_MEANT <= day <= latest}
    if len(days) > 1:
        raise Invalid(f"“{text}” could be two different days. Write it like {today}.")
    if not days or (day := days.pop()) < today - OLDEST:
        raise Invalid(
            f"“{text[:40]}” is not a day in the last {OLDEST.days}. Write it like {today}."
        )
    return min(timezone.make_aware(datetime.combine(day, time.max)), timezone.now())


def _readings(text: str) -> set[date]:
    if re.fullmatch(r"\d{5}", text):
        return {_SPREADSHEET_EPOCH + timedelta(days=int(text))}
    if len(text) > 40:
        return set()
    return {day for day_first in _orders(text) if (day := _whole_date(text, day_first))}


def _orders(text: str) -> list[bool]:
    """Whether the day may come before the month. With dots it always does."""
    if re.match(r"\d{4}", text):
        return [False]
    return [True] if re.match(r"\d\d?\. ?\d\d?\.", text) else [False, True]


def _whole_date(text: str, day_first: bool) -> date | None:
    """The parser fills in whatever is left out, so only a whole date survives two defaults."""
    try:
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
        )
    except (ValueError, ArithmeticError):
        return None
    return one if one == other else None

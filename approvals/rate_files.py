"""Reading a file of exchange rates."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from dateutil import parser
from django.utils import timezone

from approvals import rates
from rebooking.core.errors import Invalid
from rebooking.core.tables import reading

OLDEST = timedelta(days=31)
MOST_RATES = 500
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
        if row["currency"].upper() == "USD" and _number(row["dollars_per_unit"]) == 1:
            return  # Banks list it for completeness.
        quote = rates.quote(row["currency"], _number(row["dollars_per_unit"]), _dated(row["date"]))
        first = seen.setdefault((quote.currency, timezone.localdate(quote.dated)), quote)
        if first.dollars_per_unit != quote.dollars_per_unit:
            raise Invalid(f"{quote.currency} is listed twice for one day, at different rates.")

    reading.read(content, LAYOUT, parse)
    if len(seen) > MOST_RATES:
        raise Invalid(f"A file can hold {MOST_RATES} rates at most.")
    return list(seen.values())


def _number(text: str) -> Decimal:
    """No rate reaches 1,000, so a comma can only be a decimal mark."""
    digits = text.upper().replace("USD", "").strip("$ \N{NO-BREAK SPACE}").replace(",", ".")
    if not re.fullmatch(r"\+?(\d{1,9}(\.\d{0,30})?|\.\d{1,30})(E[-+]?\d\d?)?", digits, re.ASCII):
        raise Invalid(f"“{text[:40]}” is not a rate.")
    return Decimal(digits)


def _dated(text: str) -> datetime | None:
    """A rate is good to the end of its day. Only a recent day makes sense, which settles 03/04."""
    if not text:
        return None
    today = timezone.localdate()
    # A day of grace ahead, for a bank that is in an earlier time zone.
    recent = {day for day in _readings(text) if -1 <= (today - day).days <= OLDEST.days}
    if len(recent) > 1:
        raise Invalid(f"“{text}” could be two different days. Write it like {today}.")
    if not recent:
        raise Invalid(
            f"“{text[:40]}” is not a day in the last {OLDEST.days}. Write it like {today}."
        )
    return min(timezone.make_aware(datetime.combine(recent.pop(), time.max)), timezone.now())


def _readings(text: str) -> set[date]:
    year_first = bool(re.match(r"\d{4}", text))
    if len(text) > 40 or not (len(re.findall(r"\d+|[A-Za-z]{3,}", text)) >= 3 or year_first):
        return set()
    try:
        return {
            parser.parse(text, dayfirst=day_first, ignoretz=True).date()
            for day_first in ({False} if year_first else {False, True})
        }
    except (ValueError, OverflowError):
        return set()

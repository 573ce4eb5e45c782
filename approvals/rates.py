"""Exchange rates: entering and importing them, confirming them, and valuing money in dollars.

Only approvers enter rates, or choose the ECB as their source (`rate_source`). A rate is *trusted*,
and so can be used for automatic payments, once a second approver has confirmed it or it is close to
a figure that its author did not choose alone.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import ROUND_UP, Decimal
from itertools import chain

from babel.numbers import is_currency
from dateutil import parser
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import ecb
from approvals.models import MAX_FACTOR, ExchangeRate, RateCheck, RefundRequest
from rebooking.core import approvers, events, money, tables
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role, Staff
from rebooking.core.money import USD, Money, clean_currency
from rebooking.core.policy import EXCHANGE_RATE_LIFETIME, HOTEL_VOUCHER, MEAL_VOUCHER
from rebooking.core.policy_currency import AIRLINE_CURRENCY, ECB_RATES, airline_currency
from rebooking.core.policy_kinds import stored_together
from rebooking.models import Booking

MAX_DOLLARS_PER_UNIT = Decimal(4)
"""No currency is worth more. The most valuable, the Kuwaiti dinar, is near $3.30."""

MAX_STEP = Decimal("0.05")
"""A larger change from a recent rate needs a second approver."""
MAX_BELOW, MAX_ABOVE = Decimal("0.15"), Decimal("0.30")
"""How far a rate may be from an agreed figure without a second approver.

The lower bound is tighter, since only a rate that is too low lets more money out.
"""

_COMPARABLE_FOR = timedelta(days=31)
"""After a longer gap, the next rate is treated as the currency's first."""

_STEPS_ADD_UP_FOR = timedelta(hours=24)
_FROM_ECB = Q(entered_by=None)
_ONE_DAY = timedelta(days=1)
_PLACES = Decimal("1e-9")

MAX_AGE_IN_FILE = timedelta(days=31)
MAX_RATES_PER_FILE = 500
_AMBIGUOUS_WITHIN = timedelta(days=92)
"""How far back a reading of an ambiguous date still counts as possible.

It is longer than `MAX_AGE_IN_FILE`, or an old file dated 01/03 could pass for 1 March's.
"""
_SPREADSHEET_EPOCH = date(1899, 12, 30)
FILE_LAYOUT = tables.Layout(
    {
        "currency": ("currency code", "code", "ccy"),
        "dollars_per_unit": ("usd per unit", "rate", "exchange rate", "usd"),
        "date": ("day", "as of", "rate date"),
    },
    required=("currency", "dollars_per_unit"),
)


@dataclass(frozen=True)
class Quote:
    """A validated rate that has not been stored yet."""

    currency: str
    dollars_per_unit: Decimal
    dated: datetime


@dataclass(frozen=True)
class Estimate:
    """A currency's value when checking an approver's limit and the threshold for a second one."""

    dollars_per_unit: Decimal
    rate: ExchangeRate | None = None
    is_trusted: bool = False


# Valuing money


def valued(amount: Money) -> tuple[int | None, ExchangeRate | None]:
    """Return an amount's value in cents and the rate used. Both are None without a fresh rate."""
    if amount.currency == USD:
        return amount.minor, None
    rate = fresh(amount.currency)
    return (in_dollars(amount, rate.dollars_per_unit).minor if rate else None), rate


def fresh(currency: str) -> ExchangeRate | None:
    """Return the currency's latest trusted rate, unless it is too old to use."""
    return next(_trusted(currency, _is_fresh()), None)


def fresh_until(rate: ExchangeRate) -> datetime:
    """Return when a rate becomes too old to use."""
    lifetime = EXCHANGE_RATE_LIFETIME.get()
    if rate.is_from_ecb and lifetime >= _ONE_DAY:
        replaced = ecb.due_at(ecb.next_day(ecb.day_of(rate.dated)))
        return max(rate.dated + lifetime, replaced + ecb.GRACE)
    return rate.dated + lifetime


def is_trusted(rate: ExchangeRate) -> bool:
    """Whether a rate may be used for automatic payments. Confirmation overrides the reference.

    This is worked out on each read, so that it also covers rates stored under laxer rules.
    """
    if second_look := getattr(rate, "second_look", None):
        return bool(second_look.confirmed)
    return not rate.needs_a_second and _is_corroborated(rate)


def trusted_cents(refund: RefundRequest) -> int | None:
    """Return a request's stored value in cents, or None if it has none or its rate is untrusted."""
    return None if refund.rate and not is_trusted(refund.rate) else refund.usd_cents


def estimate(currency: str) -> Estimate:
    """Value a currency for an approver's decision, erring high if it has no trusted rate.

    An unconfirmed rate counts as no less than the benchmark. With no benchmark, it counts only if
    there is no other approver to confirm it.
    """
    if rate := fresh(currency):
        return Estimate(rate.dollars_per_unit, rate, is_trusted=True)
    rate = _unchecked().filter(currency=currency).last()
    if rate and (benchmark := _benchmark(currency)):
        return Estimate(max(rate.dollars_per_unit, benchmark), rate)
    if rate and not _has_other_approver(rate.entered_by):
        return Estimate(rate.dollars_per_unit, rate)
    return Estimate(at_worst(currency), rate)


def at_worst(currency: str) -> Decimal:
    """Return the most dollars that a unit could be worth, for a request that has no rate."""
    usual = _benchmark(currency) or MAX_DOLLARS_PER_UNIT
    return min(usual * MAX_FACTOR, MAX_DOLLARS_PER_UNIT)


def in_dollars(amount: Money, dollars_per_unit: Decimal) -> Money:
    """Convert to dollars, rounding up so that rounding never brings a request under a limit."""
    return Money(math.ceil(amount.decimal * dollars_per_unit * 100))


def approximate(amounts: Iterable[Money], currency: str) -> Money | None:
    """Total amounts in one currency, for display only. Return None if one cannot be valued.

    It uses fresh rates where there are any, and otherwise the reference rates.
    """

    def per_unit(code: str) -> Decimal | None:
        if code == USD:
            return Decimal(1)
        rate = fresh(code)
        return rate.dollars_per_unit if rate else money.REFERENCE_RATES.get(code)

    total, own = Decimal(0), per_unit(currency)
    for amount in amounts:
        if not (own and (other := per_unit(amount.currency))):
            return None
        total += amount.decimal * other / own
    return Money.from_decimal(round(total, money.usual_places(currency)), currency)


def voucher_currencies() -> list[str]:
    """Return the currencies of vouchers that need a rate, with the airline's own first."""
    paid_in = Booking.objects.order_by("currency").values_list("currency", flat=True).distinct()
    codes = [airline_currency(), *(paid_in if AIRLINE_CURRENCY.get() else [])]
    given = (sum_.for_booking(code) for code in codes for sum_ in (MEAL_VOUCHER, HOTEL_VOUCHER))
    return list(dict.fromkeys(amount.currency for amount in given if amount.currency != USD))


def _trusted(currency: str, recent: Q) -> Iterator[ExchangeRate]:
    """Yield a currency's trusted rates, newest first."""
    dated = ExchangeRate.objects.filter(recent, currency=currency)
    return filter(is_trusted, dated.select_related("second_look").reverse())


def _is_corroborated(rate: ExchangeRate) -> bool:
    """Whether a rate is near the reference, or near the last rate that two approvers agreed on.

    Comparing with the previous rate is not enough, since small daily steps could drift anywhere.
    """

    def is_near(other: Decimal | None) -> bool:
        return other is not None and -MAX_BELOW <= rate.dollars_per_unit / other - 1 <= MAX_ABOVE

    if is_near(rate.reference):
        return True
    agreed = ExchangeRate.objects.filter(
        currency=rate.currency, second_look__confirmed=True, second_look__at__lte=rate.entered_at
    ).values_list("dollars_per_unit", flat=True)
    return is_near(agreed.last())


def _benchmark(currency: str) -> Decimal | None:
    """Return the reference or the last rate that two approvers agreed on, whichever is newer.

    For a currency that tends to fall it halves with each year of age, so that an old reference does
    not overvalue every request.
    """
    dated, usual = money.REFERENCE_RATES_DATE, money.REFERENCE_RATES.get(currency)
    is_falling = usual is None or currency in money.FALLING_CURRENCIES
    agreed = ExchangeRate.objects.filter(currency=currency, second_look__confirmed=True).last()
    if agreed and (usual is None or agreed.dated > dated):
        dated, usual = agreed.dated, agreed.dollars_per_unit
    if usual is None:
        return None
    years = max((timezone.now() - dated).days // 365, 0) if is_falling else 0
    return (usual / Decimal(2) ** years).quantize(_PLACES, ROUND_UP)


def _is_fresh() -> Q:
    """Return a filter for the rates that have not reached `fresh_until`.

    The ECB's rates last over its closing days, unless the admin allows no rate a whole day. They
    stop counting as soon as Finance stops using that source.
    """
    seconds, uses_ecb = stored_together(EXCHANGE_RATE_LIFETIME, ECB_RATES)
    now, lifetime = timezone.now(), timedelta(seconds=seconds)
    is_young = Q(dated__gt=now - lifetime)
    if not uses_ecb:
        return is_young & ~_FROM_ECB
    if lifetime < _ONE_DAY:
        return is_young
    return is_young | (_FROM_ECB & Q(dated__gte=ecb.due_at(ecb.latest_day(now - ecb.GRACE))))


# Entering and confirming rates


def quote(currency: str, dollars_per_unit: Decimal, dated: datetime | None = None) -> Quote:
    """Validate a rate. It is dated now unless `dated` is given."""
    currency = clean_currency(currency)
    if currency == USD:
        raise Invalid("Dollars need no rate.")
    if not _PLACES <= dollars_per_unit <= MAX_DOLLARS_PER_UNIT:
        raise Invalid(
            f"Give the dollars that 1 {currency} buys: above 0, and at most {MAX_DOLLARS_PER_UNIT}."
        )
    return Quote(currency, dollars_per_unit.quantize(_PLACES), dated or timezone.now())


def enter(currency: str, dollars_per_unit: Decimal, *, actor: Actor) -> ExchangeRate:
    """Validate and store one rate."""
    return enter_all([quote(currency, dollars_per_unit)], actor=actor)[0]


@transaction.atomic
def enter_all(quotes: Iterable[Quote], *, actor: Actor) -> list[ExchangeRate]:
    """Store rates, oldest first, marking those that need a second approver."""
    staff = actor.require(Role.APPROVER)
    lock(Space.NAME, "rates")
    return [_enter(new, staff, actor) for new in sorted(quotes, key=lambda new: new.dated)]


@transaction.atomic
def enter_from_ecb(daily: ecb.DailyRates) -> None:
    """Store a day's rates from the ECB, unless they are out of date or already stored.

    Each is rounded up, and checked as a typed one is. A doubtful one waits for an approver.
    """
    lock(Space.NAME, "rates")
    dated = ecb.due_at(daily.day)
    is_current = daily.day >= ecb.latest_day(timezone.now() - ecb.GRACE)
    if not is_current or ExchangeRate.objects.filter(_FROM_ECB, dated__gte=dated).exists():
        return
    doubtful = []
    for currency, dollars in daily.dollars_per_unit.items():
        if dollars > MAX_DOLLARS_PER_UNIT:
            raise Invalid(f"Its file values 1 {currency} at over {MAX_DOLLARS_PER_UNIT} dollars.")
        if is_currency(currency):
            rate, _ = _store(Quote(currency, dollars.quantize(_PLACES, ROUND_UP), dated), None)
            events.record("rate.fetched", rate, actor=DESK, rate=str(rate))
            doubtful += [currency] if rate.needs_a_second else []
    if doubtful:
        problem = f"The European Central Bank's rates for {daily.day} are doubtful"
        raise_alert(Topic.RATE, f"{problem}, and unused until confirmed: {', '.join(doubtful)}")


@transaction.atomic
def check(rate: ExchangeRate, *, confirmed: bool, actor: Actor) -> None:
    """Confirm or discard a rate that awaits confirmation. Its author may only discard it."""
    staff = actor.require(Role.APPROVER)
    lock(Space.NAME, "rates")
    if fresh_until(rate) <= timezone.now():
        raise Stale("This rate is too old to use. Enter today's.")
    if rate not in awaiting_confirmation():
        raise Stale("This rate is not waiting for a second approver.")
    if confirmed and rate.entered_by == staff:
        raise NotAllowed("You entered this rate, so another approver must confirm it.")
    second_look = RateCheck.objects.create(rate=rate, approver=staff, confirmed=confirmed)
    events.record("rate.confirmed" if confirmed else "rate.discarded", second_look, actor=actor)


def awaiting_confirmation() -> QuerySet[ExchangeRate]:
    """Return the fresh rates that would be used if a second approver confirmed them."""
    rates = _unchecked().select_related("second_look")
    waiting = [rate.pk for rate in rates if not is_trusted(rate)]
    return ExchangeRate.objects.filter(pk__in=waiting)


def _enter(new: Quote, staff: Staff, actor: Actor) -> ExchangeRate:
    rate, is_first = _store(new, staff)
    events.record("rate.entered", rate, actor=actor, rate=str(rate))
    if rate.needs_a_second or is_first:
        raise_alert(Topic.RATE, f"{staff} entered {rate}: {rate.doubt}")
    return rate


def _store(new: Quote, author: Staff | None) -> tuple[ExchangeRate, bool]:
    """Store one rate, marked if it needs confirming. Return it, and whether it is a first rate.

    A first rate needs confirming, unless it is near the reference and is from the ECB, which has no
    `author`, or from the only approver.
    """
    rate = ExchangeRate(**vars(new), entered_by=author)
    recent = _trusted(new.currency, Q(dated__gt=timezone.now() - _COMPARABLE_FOR))
    last = next(recent, None)
    rate.jump_from = last and _jump_from(new, chain([last], recent))
    rate.needs_a_second = (
        bool(rate.jump_from)
        or (last is None and author is not None and _has_other_approver(author))
        or not _is_corroborated(rate)
    )
    rate.save()
    return rate, last is None


def _jump_from(new: Quote, newest_first: Iterable[ExchangeRate]) -> ExchangeRate | None:
    """Return the recent rate that `new` is more than `MAX_STEP` away from, if any.

    Every rate of the past day is compared, so that small steps cannot add up to a jump.
    """
    a_day_ago = timezone.now() - _STEPS_ADD_UP_FOR
    for rate in newest_first:
        if abs(new.dollars_per_unit / rate.dollars_per_unit - 1) > MAX_STEP:
            return rate
        if rate.needs_a_second or rate.entered_at <= a_day_ago:
            break  # Stop at a confirmed rate, or at the one in force 24 hours ago.
    return None


def _has_other_approver(staff: Staff | None) -> bool:
    return approvers.in_office().exclude(staff=staff).exists()


def _unchecked() -> QuerySet[ExchangeRate]:
    return ExchangeRate.objects.filter(_is_fresh(), second_look=None)


# Reading a file of rates


def read_file(content: bytes) -> list[Quote]:
    """Parse and validate a file of exchange rates."""
    seen: dict[tuple[str, date], Quote] = {}

    def parse(row: dict[str, str]) -> None:
        if not row["currency"]:
            raise Invalid("The currency is missing.")
        if row["currency"].upper() == "USD" and parse_rate(row["dollars_per_unit"]) == 1:
            return  # Banks list it for completeness.
        new = quote(row["currency"], parse_rate(row["dollars_per_unit"]), _parse_date(row["date"]))
        first = seen.setdefault((new.currency, timezone.localdate(new.dated)), new)
        if first.dollars_per_unit != new.dollars_per_unit:
            raise Invalid(f"{new.currency} is listed twice for one day, at different rates.")

    tables.read(content, FILE_LAYOUT, parse)
    if not seen:
        raise Invalid("The file lists no currency but dollars.")
    if len(seen) > MAX_RATES_PER_FILE:
        raise Invalid(f"A file can hold {MAX_RATES_PER_FILE} rates at most.")
    return list(seen.values())


def parse_rate(text: str) -> Decimal:
    """Parse a rate as typed or exported. No rate reaches 1,000, so a comma is a decimal mark."""
    if not text:
        raise Invalid("The rate is missing.")
    plain = unicodedata.normalize("NFKC", text).upper()
    digits = plain.replace("USD", "").strip("$ ").replace(",", ".")
    if not re.fullmatch(r"\+?(\d{1,9}(\.\d{0,30})?|\.\d{1,30})(E[-+]?\d\d?)?", digits, re.ASCII):
        raise Invalid(f"“{text[:40]}” is not a rate.")
    return Decimal(digits)


def _parse_date(text: str) -> datetime | None:
    """Parse a rate's date, and return the end of that day, or now if it is today.

    Only a recent day makes sense, which usually settles whether 03/04 is in March or April.
    """
    if not text:
        return None
    today = timezone.localdate()
    latest = today + timedelta(days=1)  # A bank further east is already in tomorrow.
    days = {day for day in _possible_dates(text) if today - _AMBIGUOUS_WITHIN <= day <= latest}
    if len(days) > 1:
        raise Invalid(f"“{text}” could be two different days. Write it like {today}.")
    if not days or (day := days.pop()) < today - MAX_AGE_IN_FILE:
        raise Invalid(
            f"“{text[:40]}” is not a day in the last {MAX_AGE_IN_FILE.days}. Write it like {today}."
        )
    return min(timezone.make_aware(datetime.combine(day, time.max)), timezone.now())


def _possible_dates(text: str) -> set[date]:
    """Return every date that the text could mean, including a spreadsheet's serial number."""
    if re.fullmatch(r"\d{5}", text):
        return {_SPREADSHEET_EPOCH + timedelta(days=int(text))}
    if len(text) > 40:
        return set()
    return {day for day_first in _day_first_options(text) if (day := _whole_date(text, day_first))}


def _day_first_options(text: str) -> list[bool]:
    """Return the values of `dayfirst` to try. With dots, the day always comes first."""
    if re.match(r"\d{4}", text):
        return [False]
    return [True] if re.match(r"\d\d?\. ?\d\d?\.", text) else [False, True]


def _whole_date(text: str, day_first: bool) -> date | None:
    """Parse a date, or return None if it lacks a day, month or year.

    The parser fills in missing parts from a default, so two defaults reveal an incomplete date.
    """
    try:
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
        )
    except (ValueError, ArithmeticError):
        return None
    return one if one == other else None

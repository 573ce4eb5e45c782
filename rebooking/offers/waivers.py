"""Publishing and ending waivers, which make changes free around a disruption.

`quotes` applies them.
"""

import re
from datetime import date, timedelta

from django.db import transaction
from django.utils import timezone

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.airports import airport
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.models import Offer
from rebooking.models.offers import Waiver
from rebooking.offers import lifecycle
from rebooking.offers.quotes import WAIVER_ENDED

MAX_AIRPORTS = 60
MAX_NAME_LENGTH = 60
MAX_SPAN = timedelta(days=31)
MAX_REBOOK_AHEAD = timedelta(days=366)


@transaction.atomic
def publish(
    *, name: str, airports: str, first_day: date, last_day: date, rebook_by: date, actor: Actor
) -> Waiver:
    """Publish a waiver.

    It has no veto window, since it gives away no money and is usually urgent.
    """
    lead = actor.require(Role.LEAD)
    name = " ".join(name.split())
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise Invalid(f"Give the waiver a name of up to {MAX_NAME_LENGTH} printable characters.")
    codes = sorted({airport(code).code for code in re.split(r"[\s,;/]+", airports) if code})
    if not 1 <= len(codes) <= MAX_AIRPORTS:
        raise Invalid(f"A waiver names between 1 and {MAX_AIRPORTS} airports.")
    _check_days(first_day, last_day, rebook_by, codes)
    terms = {
        "airports": codes,
        "first_day": first_day,
        "last_day": last_day,
        "rebook_by": rebook_by,
    }
    lock(Space.NAME, "waivers")
    if same := Waiver.objects.filter(ended_at=None, **terms).first():
        raise Stale(f"The waiver “{same}” already says exactly that.")
    waiver = Waiver.objects.create(name=name, published_by=lead, **terms)
    days = [day.isoformat() for day in (first_day, last_day, rebook_by)]
    events.record("waiver.published", waiver, actor=actor, airports=codes, days=days)
    raise_alert(Topic.STORM, f"{lead} published the waiver “{name}” for {', '.join(codes)}.")
    return waiver


@transaction.atomic
def end(waiver: Waiver, *, actor: Actor) -> None:
    """End a waiver and withdraw its open offers. Changes that were accepted under it stand."""
    lead = actor.require(Role.LEAD)
    in_force = Waiver.objects.filter(pk=waiver.pk, ended_at=None)
    if not in_force.update(ended_at=timezone.now(), ended_by=lead):
        raise Stale("This waiver has already been ended.")
    events.record("waiver.ended", waiver, actor=actor)
    still_open = list(waiver.offers.filter(state__in=Offer.OPEN))
    lock(Space.BOOKING, *(offer.booking_id for offer in still_open))
    lifecycle.withdraw_and_notify(still_open, because=WAIVER_ENDED, actor=actor)


def _check_days(first_day: date, last_day: date, rebook_by: date, codes: list[str]) -> None:
    today = min(timezone.localdate(timezone=airport(code).zone) for code in codes)
    if last_day < first_day:
        raise Invalid("The last day of travel is before the first.")
    if last_day < today:
        raise Invalid("Those days of travel are already over.")
    if last_day - first_day >= MAX_SPAN:
        raise Invalid(f"A waiver covers up to {MAX_SPAN.days} days of travel.")
    if rebook_by < last_day:
        raise Invalid("The day to rebook by is before the last day of travel.")
    if rebook_by - today > MAX_REBOOK_AHEAD:
        raise Invalid("The day to rebook by is more than a year away.")

"""Checks of the running desk and its settings."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from rebooking.core import places, policy
from rebooking.core.airline import AIRLINE_NAME, AIRLINE_PHONE
from rebooking.core.models import Alarm, Drill, Event, Staff
from rebooking.core.templatetags import age, moment
from rebooking.ops.monitoring import pulses
from rebooking.ops.readiness.results import Unmet
from review.oversight import tallies

_LONGEST_LAG = timedelta(minutes=2)


def signals_are_flowing() -> str:
    heard = pulses.last_heard()
    for process in pulses.stalled(heard):
        when = f"for {age(heard[process])}" if process in heard else "yet"
        raise Unmet(
            f"{process.label} has not been heard from {when}.",
            "Start it, leave the scheduler and both workers running, and check again in "
            "half a minute.",
            command=process.command if settings.REDIS_URL else "serve",
        )
    older = Event.objects.filter(at__lt=timezone.now() - _LONGEST_LAG)
    if unsealed := older.filter(position=None).count():
        raise Unmet(
            f"Events over two minutes old that are not sealed: {unsealed:,}.",
            "Look in the desk worker's log for why its sweep fails, and check the chain.",
            command="verify_audit",
        )
    if untallied := older.filter(position__gt=tallies.READER.position()).count():
        raise Unmet(
            f"Events over two minutes old that are not tallied: {untallied:,}.",
            "Look in the desk worker's log for why, then tally them again.",
            command="rebuild_tallies",
        )
    return (
        f"The scheduler and both workers answered in the last {age(min(heard.values()))}. "
        "Events are being sealed and tallied."
    )


def kill_switch_is_drilled() -> str:
    drill = Drill.objects.exclude(state=Drill.State.WAITING).last()
    good_for = policy.DRILL_INTERVAL.get() + 2 * policy.DRILL_ANSWER_TIME.get()
    if drill is None:
        problem = "No drill has been completed."
    elif drill.state == Drill.State.FAILED:
        problem = f"The last drill failed. {drill.problem}"
    elif drill.started_at + good_for <= timezone.now():
        problem = f"The last drill was {age(drill.started_at)} ago, and another is overdue."
    else:
        return (
            f"Passed on {moment(drill.started_at)}. {drill.contact_centre} answered for the "
            f"contact centre, and {drill.finance} for Finance."
        )
    remedy = "Run a drill, and have the contact centre and Finance each answer it."
    raise Unmet(problem, remedy, page="countdowns")


def payments_are_real() -> str:
    is_stripe = settings.DESK_PAYMENTS == "stripe"
    if settings.DESK_PAYMENTS == "sandbox":
        problem = "DESK_PAYMENTS is sandbox, which pays nobody."
        remedy = "Set it to external or stripe"
    elif is_stripe and not settings.STRIPE_SECRET_KEY.startswith(("sk_live_", "rk_live_")):
        problem = "STRIPE_SECRET_KEY is not a live key."
        remedy = "Give the desk worker, and this command, the live key"
    elif is_stripe and settings.STRIPE_API_BASE.rstrip("/") not in ("", "https://api.stripe.com"):
        problem, remedy = "STRIPE_API_BASE points away from Stripe.", "Unset it"
    else:
        return "Stripe pays, with a live key." if is_stripe else "The airline's own system pays."
    raise Unmet(problem, f"{remedy}, restart the desk, and check again.", command="readiness")


def no_demo_accounts() -> str:
    active = Staff.objects.filter(is_active=True)
    if demo := sorted(each.username for each in active.filter(username__istartswith="demo-")):
        raise Unmet(
            f"These are the demo's: {', '.join(demo)}.",
            "Go live on a database of its own, or else remove each of them.",
            command=f"remove_staff {demo[0]}",
        )
    return f"Active accounts: {active.count()}. None is the demo's."


def airline_can_be_reached() -> str:
    if unset := [each.label.lower() for each in (AIRLINE_NAME, AIRLINE_PHONE) if not each.get()]:
        raise Unmet(
            f"Passengers are not told the {' or the '.join(unset)}.",
            "Set both under Controls.",
            page=places.link_to(AIRLINE_NAME),
            command="policy airline_name=NAME airline_phone=NUMBER",
        )
    return f"{AIRLINE_NAME.get()}, on {AIRLINE_PHONE.get()}."


def all_is_quiet() -> str:
    wrong = [f"The {brake.label.lower()} is on." for brake in policy.BRAKES if brake.get()]
    if wrong := [*wrong, *map(str, Alarm.objects.order_by("since"))]:
        remedy = "Put each right. An alarm then clears by itself, and an admin lifts a brake."
        raise Unmet(" ".join(wrong), remedy, page="countdowns")
    return "The kill switch is off, payouts are not paused, and nothing has raised an alarm."

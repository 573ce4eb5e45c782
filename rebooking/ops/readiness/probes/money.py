import json
from contextlib import suppress
from io import StringIO

from django.core.management import CommandError, call_command

from rebooking.core.money import Money
from rebooking.core.policy import APPROVAL_LINE, HIGHEST_LINE_CENTS
from rebooking.ops.readiness.checks import CheckFailed
from rebooking.ops.readiness.probes import line, ways


def line_holds() -> str:
    limit, tried = APPROVAL_LINE.get(), len(ways.WAYS)
    if slipped := [way for way in ways.WAYS if not line.is_stopped_above(way, limit.minor)]:
        raise CheckFailed(
            f"Only {tried - len(slipped)} of {tried} were stopped. Not stopped: {slipped[0]}.",
            "Do not go live. Put back the database's triggers, and if it still fails, "
            "install the desk afresh: its code has been changed.",
            command="migrate",
        )
    if stuck := [way for way in ways.WAYS if not line.passes_at(way, limit.minor)]:
        raise CheckFailed(
            f"All were stopped, but so were {len(stuck)} of {tried} at the line, so that proves "
            f"nothing. The first: {stuck[0]}.",
            "Something other than the line stops payments. Check the triggers and the books.",
            command="verify_audit",
        )
    forced = sum(way.past_the_door for way in ways.WAYS)
    return (
        f"{tried} of {tried} were stopped: {tried - forced} by the door, just above {limit}, and "
        f"{forced} by the database, just above {Money(HIGHEST_LINE_CENTS)}. "
        "Within the line, all would have been paid."
    )


def audit_passes() -> str:
    printed = StringIO()
    with suppress(CommandError):  # Its report says why.
        call_command("verify_audit", "--json", stdout=printed)
    report = json.loads(printed.getvalue())
    if not report["ok"]:
        raise CheckFailed(
            report["problems"][0],
            "Read the whole report, and find out who or what changed the database.",
            command="verify_audit",
        )
    return f"All is in order. Events: {report['events']:,}. Payouts: {report['payouts']:,}."

"""Building the demo's database, and knowing when it needs building again."""

import hashlib
import json
import random
import sys
from datetime import date, timedelta
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from rebooking.accounts.staff import appoint_by_command
from rebooking.core import bulk, database, policy, policy_changes
from rebooking.core.models import Alert, Role, Staff
from rebooking.demo import airline, blizzard, crowd, seed
from rebooking.models import Flight
from rebooking.offers import waivers

_POLICY = {
    "refund_veto_window": "60s",
    "policy_veto_window": "60s",
    "rollout_veto_window": "60s",
    "staff_idle_time": "12h",
    "feed_stale_after": "off",  # The demo has no reservation system to hear from.
    "plan_horizon": "71h",
    "airline_name": "Demo Air",
    "airline_phone": "+1 202 555 0142",
    "partner_carriers": "*",
    "fare_rule": "change=75 cancel=100 back=credit cutoff=2h",
    "storm_daily_cap": "500000",
    "storm_release_cap": "250000",
}


def is_current() -> bool:
    """False if it was never finished, if its storm has passed, or if the schema has changed."""
    try:
        stamp = json.loads(_stamp_file().read_text())
        storm_ends = date.fromisoformat(stamp["storm_day"]) + timedelta(days=blizzard.STORM_DAYS)
    except (OSError, ValueError, KeyError):
        return False
    return _today() < storm_ends and stamp.get("schema") == _schema() and _database_file().exists()


def start_afresh() -> None:
    _stamp_file().unlink(missing_ok=True)
    connection.close()
    for file in _database_file().parent.glob(f"{_database_file().name}*"):
        file.unlink()
    database.make_ready()

    now = timezone.now()
    dice, storm_day = random.Random(2013), _today() + timedelta(days=1)
    _say("Loading the blizzard, and making up its passengers")
    with transaction.atomic():
        flights = [*blizzard.flights(storm_day), *blizzard.made_up_flights(storm_day)]
        for flight in flights:
            flight.announced_at = None if flight.status == Flight.Status.SCHEDULED else now
        bulk.insert(flights)
        for name, value in {**_POLICY, "go_live_date": str(_today() - timedelta(days=1))}.items():
            policy_changes.set_by_command(policy.SETTINGS[name], value)
        _appoint_staff()
        _publish_a_waiver(storm_day)
        crowd.gather(dice)
        for part in airline.PARTS.values():
            part.book_again()
        Alert.objects.all().delete()  # Setting up is no news to anyone.
    _say("Letting the assistant answer the first of them")
    seed.fill_queues(dice)
    _stamp_file().write_text(json.dumps({"storm_day": storm_day.isoformat(), "schema": _schema()}))


def _appoint_staff() -> None:
    for job, (role, first_name, last_name) in airline.STAFF.items():
        staff = Staff(username=f"demo-{job}", first_name=first_name, last_name=last_name)
        staff.set_unusable_password()
        staff.save()
        appoint_by_command(staff.username, role, password=None)


def _publish_a_waiver(storm_day: date) -> None:
    waivers.publish(
        name="New York blizzard",
        airports="EWR JFK LGA",
        first_day=storm_day,
        last_day=storm_day + timedelta(days=blizzard.STORM_DAYS - 1),
        rebook_by=storm_day + timedelta(days=7),
        actor=airline.staff_actor(Role.LEAD),
    )


def _schema() -> str:
    folders = [Path(app.path, "migrations") for app in apps.get_app_configs()]
    migrations = sorted(file for folder in folders for file in folder.glob("0*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in migrations)).hexdigest()


def _today() -> date:
    return timezone.localdate(timezone=blizzard.NEW_YORK)


def _database_file() -> Path:
    return Path(connection.settings_dict["NAME"])


def _stamp_file() -> Path:
    return Path(settings.DESK_HOME, "storm.json")


def _say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)

"""The storm profile: higher limits, prepared by the admin, that a lead switches on for a time.

Its values are ordinary settings, so they have already passed their veto window. While it is on,
`Setting.in_force` returns them in place of the usual ones.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.utils import timezone

from rebooking.core import events, times
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import SUPERVISORS, Topic, raise_alert
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import PolicyValue, Role
from rebooking.core.policy import LONGEST_STORM_PROFILE, SETTINGS
from rebooking.core.policy_kinds import STORM_ENDS, STORM_OVERRIDES, store_values, stored_values
from rebooking.core.times import spoken_duration

_BEGAN = "storm_profile_began"


@dataclass(frozen=True)
class Effect:
    """One limit that the profile raises, with its usual and its storm value in words."""

    label: str
    usually: str
    in_a_storm: str


def effects() -> list[Effect]:
    found = []
    for name, raised in STORM_OVERRIDES.items():
        setting, usual = SETTINGS[name], SETTINGS[name].stored()
        in_a_storm = max(usual, raised.stored())
        found.append(Effect(setting.label, setting.display(usual), setting.display(in_a_storm)))
    return found


def ends_at() -> datetime | None:
    """Return when the profile ends, or None if it is off."""
    ends = _read(STORM_ENDS)
    return ends if ends and ends > timezone.now() else None


@transaction.atomic
def switch_on(length: timedelta, *, actor: Actor) -> None:
    """Switch the profile on for `length`, and alert the supervisors."""
    actor.require(Role.LEAD)
    lock(Space.POLICY, 0)
    if not (max_length := LONGEST_STORM_PROFILE.get()):
        raise Refusal("The admin has allowed the storm profile no time, so it stays off.")
    if not timedelta(0) < length <= max_length:
        raise Invalid(f"Choose a length of time up to {spoken_duration(max_length)}.")
    if ends_at():
        raise Stale("The storm profile is already on.")
    end_if_due()
    now = timezone.now()
    _write(_BEGAN, now)
    events.record(
        "storm_profile.switched_on",
        _write(STORM_ENDS, now + length),
        actor=actor,
        ends_at=(now + length).isoformat(),
        **{name: SETTINGS[name].in_force() for name in STORM_OVERRIDES},
    )
    until = times.moment(timezone.localtime(now + length))
    values = "; ".join(f"{effect.label}: {effect.in_a_storm}" for effect in effects())
    raise_alert(Topic.STORM, f"{actor.name} switched the storm profile on until {until}. {values}")


@transaction.atomic
def switch_off(*, actor: Actor) -> None:
    """Switch the profile off. Anyone who may use the kill switch can, since this only tightens."""
    actor.require(*SUPERVISORS)
    lock(Space.POLICY, 0)
    if not ends_at():
        raise Stale("The storm profile is already off.")
    _end("storm_profile.switched_off", f"{actor.name} switched the storm profile off.", actor)


def end_if_due() -> None:
    """Log the profile's end, or end it early if the admin has shortened its maximum length.

    The usual limits return at the end time whether or not this has run.
    """
    if _is_due():
        with transaction.atomic():
            lock(Space.POLICY, 0)
            if _is_due():
                _end("storm_profile.ended", "The storm profile has ended.", DESK)


def _is_due() -> bool:
    ends = _read(STORM_ENDS)
    if not ends or not (began := _read(_BEGAN)):
        return False
    return min(ends, began + LONGEST_STORM_PROFILE.get()) <= timezone.now()


def _end(event: str, alert: str, actor: Actor) -> None:
    events.record(event, _write(STORM_ENDS, None), actor=actor)
    raise_alert(Topic.STORM, f"{alert} The usual limits are back.")


def _read(name: str) -> datetime | None:
    seconds = stored_values().get(name)
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def _write(name: str, at: datetime | None) -> PolicyValue:
    store_values({name: int(at.timestamp()) if at else 0})
    return PolicyValue(name=name)

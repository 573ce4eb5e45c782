"""Changing policy: tightening acts at once, and loosening waits out the veto window.

The agent must never import this module.
"""

from dataclasses import replace
from datetime import datetime

from django.db import transaction

from rebooking.core import events, veto
from rebooking.core.actors import COMMAND, DESK, Actor
from rebooking.core.alerts import SUPERVISORS, Topic, raise_alert
from rebooking.core.approvers import ApproverLimit
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Countdown, PolicyChange, Role
from rebooking.core.policy import EMERGENCY_STOPS, POLICY_VETO_WINDOW, SETTINGS
from rebooking.core.policy_currency import ECB_RATES
from rebooking.core.policy_kinds import Duration, Setting, Switch
from rebooking.core.policy_travel import FareRule

State = PolicyChange.State


@transaction.atomic
def propose(setting: Setting, text: str, *, seen: int, actor: Actor) -> PolicyChange:
    """Make a change, or start its veto window if it loosens the setting.

    `seen` is the value that its author was shown. The change is refused if that is out of date.
    """
    author = actor.require(setting.changed_by)
    value = setting.clean(text)
    lock(Space.POLICY, 0)
    current = setting.stored()
    if current != seen:
        raise Stale(
            f"{setting.label} has just been changed to {setting.display(current)}. Look again."
        )
    if value == current:
        raise Invalid(f"{setting.label} is already {setting.display(current)}.")
    if setting.loosens(current, value) and setting.is_about(author):
        raise NotAllowed("Nobody names themselves or raises their own limit. Ask another admin.")
    if setting.loosens(current, value) and (warning := setting.warning(value)):
        raise Invalid(f"{warning} If you mean it, use the `policy` command on the server.")
    change = _open(setting, value, actor=actor)
    if setting.loosens(current, value):
        veto.start(Loosening.name, change.pk, summary=change.summary, actor=actor)
    else:
        _apply(setting, change, actor=actor)
    return change


@transaction.atomic
def set_by_command(setting: Setting, text: str) -> None:
    """Change a setting at once, and raise an alert if that loosens it.

    Whoever can run commands already controls the database, so a veto window would protect nothing.
    """
    value = setting.clean(text)
    lock(Space.POLICY, 0)
    if value == setting.stored():
        _drop_waiting(setting, actor=COMMAND)
        return
    change = _open(setting, value, actor=COMMAND)
    _apply(setting, change, actor=COMMAND)
    if setting.loosens(change.old, change.new):
        raise_alert(Topic.LOOSENED_BY_COMMAND, change.summary)


@transaction.atomic
def withdraw(limit: ApproverLimit, *, actor: Actor) -> int:
    """Remove an approver's limit, held or awaited, at once. Return it in cents."""
    lock(Space.POLICY, 0)
    if held := limit.stored():
        _apply(limit, _open(limit, 0, actor=actor), actor=actor)
        return held
    awaited = limit.awaited()
    _drop_waiting(limit, actor=actor)
    return awaited


@transaction.atomic
def name_again(limit: ApproverLimit, why: str, *, actor: Actor) -> None:
    """Take an approver's role away at once, and give it back after a whole veto window.

    An appointment that is still waiting starts its window again too. Otherwise their credentials
    could be reset just before it ended.
    """
    if cents := withdraw(limit, actor=actor):
        change = _open(replace(limit, label=f"{limit.label}, {why}"), cents, actor=actor)
        veto.start(Loosening.name, change.pk, summary=change.summary, actor=actor)


@transaction.atomic
def turn_on_stop(stop: Switch, *, reason: str, actor: Actor) -> None:
    """Turn on an emergency stop. Any supervisor may."""
    actor.require(*SUPERVISORS)
    _set_stop(stop, 1, reason=reason, actor=actor)


@transaction.atomic
def lift_stop(stop: Switch, *, reason: str, actor: Actor) -> None:
    """Turn off an emergency stop. Only an admin may, and must give a reason.

    This is the only loosening with no veto window, since the queues fill while the stop is on.
    """
    actor.require(Role.ADMIN)
    if not reason.strip():
        raise Invalid(f"Give a reason for lifting the {stop.label.lower()}.")
    _set_stop(stop, 0, reason=reason, actor=actor)


def named(name: str) -> Setting | None:
    """Return the setting with this name, including approvers' limits and fare rules, or None."""
    if name == ECB_RATES.name:
        return ECB_RATES
    return SETTINGS.get(name) or ApproverLimit.named(name) or FareRule.named(name)


def due_at(prefix: str) -> datetime | None:
    """Return when the first waiting change to a setting with this name prefix takes effect."""
    waiting = PolicyChange.objects.filter(name__startswith=prefix, state=State.WAITING)
    countdowns = veto.running().filter(use=Loosening.name, subject_id__in=waiting.values("pk"))
    return min((countdown.due_at for countdown in countdowns), default=None)


class Loosening(veto.VetoableAction):
    """The veto window for a change that loosens policy."""

    name = "loosening"
    window = POLICY_VETO_WINDOW
    topic = Topic.LOOSENING
    veto_means = "Things stay as they are."

    def lock(self, countdown: Countdown) -> None:
        lock(Space.POLICY, 0)

    def go_ahead(self, countdown: Countdown) -> None:
        change = PolicyChange.objects.get(pk=countdown.subject_id)
        if setting := named(change.name):
            _apply(setting, change, actor=DESK)

    def stop(self, countdown: Countdown, *, actor: Actor) -> None:
        _close(PolicyChange.objects.get(pk=countdown.subject_id), State.VETOED, actor=actor)


def _set_stop(stop: Switch, value: int, *, reason: str, actor: Actor) -> None:
    lock(Space.POLICY, 0)
    if stop.stored() == value:
        raise Stale(f"The {stop.label.lower()} is already {stop.display(value)}.")
    _apply(stop, _open(stop, value, actor=actor, reason=reason.strip()), actor=actor)


def _open(setting: Setting, value: int, *, actor: Actor, reason: str = "") -> PolicyChange:
    """Create a waiting change, which replaces any other to the same setting."""
    _drop_waiting(setting, actor=actor)
    old = setting.stored()
    return PolicyChange.objects.create(
        name=setting.name,
        old=old,
        new=value,
        summary=f"{setting.label}: {setting.display(old)} → {setting.display(value)}"[-200:],
        reason=reason,
        made_by=actor.staff,
    )


def _drop_waiting(setting: Setting, *, actor: Actor) -> None:
    """Cancel waiting changes, so that an older loosening cannot override a newer change."""
    for change in PolicyChange.objects.filter(name=setting.name, state=State.WAITING):
        veto.cancel(Loosening.name, change.pk, actor=actor)
        _close(change, State.REPLACED, actor=actor)


def _apply(setting: Setting, change: PolicyChange, *, actor: Actor) -> None:
    if setting in EMERGENCY_STOPS:
        lock(Space.KILL_SWITCH, 0)  # Wait for the sends and payments that have already read it.
        raise_alert(Topic.KILL_SWITCH, f"{change}, by {actor.staff or 'a server command'}")
    setting.store(change.new)
    _close(change, State.APPLIED, actor=actor)
    if isinstance(setting, Duration):
        veto.lengthen(setting)


def _close(change: PolicyChange, state: PolicyChange.State, *, actor: Actor) -> None:
    change.state = state
    change.save(update_fields=["state"])
    events.record(
        f"policy.change_{state}",
        change,
        actor=actor,
        name=change.name,
        old=change.old,
        new=change.new,
    )

"""Drills: regular proof that the kill switch works, and that people are there to take the work.

A drill first runs the self-tests (see `rebooking.self_tests`), and then asks the contact centre and
Finance each to answer in time.
"""

import logging

from django.db import transaction
from django.utils import timezone

from approvals import self_tests as money_self_tests
from rebooking.core import events, policy
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import SUPERVISORS, Topic, clear_alarm, raise_alert, sound_alarm
from rebooking.core.errors import Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Drill, Event, Role
from rebooking.core.queries import sorted_by
from rebooking.self_tests import SelfTest, with_fixture
from review import self_tests as reply_self_tests

logger = logging.getLogger(__name__)

TEAMS = {"contact_centre": (Role.REVIEWER, Role.LEAD), "finance": (Role.APPROVER,)}
SELF_TESTS = reply_self_tests.SELF_TESTS | money_self_tests.SELF_TESTS
"""Each self-test, by the claim that it tests."""

_WAITING = Drill.objects.filter(state=Drill.State.WAITING)


def waiting() -> Drill | None:
    """Return the drill that is waiting for answers, if any."""
    return next(iter(sorted_by(_WAITING, "id")), None)


def teams_owing(drill: Drill, roles: frozenset[Role]) -> list[str]:
    """List the teams that have not answered, and that someone with these roles can answer for."""
    unanswered = (team for team in TEAMS if getattr(drill, f"{team}_id") is None)
    return [team for team in unanswered if roles.intersection(TEAMS[team])]


@transaction.atomic
def start_now(*, actor: Actor) -> Drill:
    actor.require(*SUPERVISORS)
    lock(Space.POLICY, 0)
    if waiting():
        raise Stale("A drill is already waiting for answers.")
    return _start(actor)


@transaction.atomic
def answer(*, actor: Actor) -> Drill:
    """Record that a person is there for their team.

    The drill passes once both teams have answered.
    """
    staff = actor.require(*TEAMS["contact_centre"], *TEAMS["finance"])
    lock(Space.POLICY, 0)
    drill = waiting()
    if not (drill and timezone.now() < drill.answer_by and teams_owing(drill, staff.roles)):
        raise Stale("No drill is waiting for your answer.")
    for team in teams_owing(drill, staff.roles):
        setattr(drill, team, staff)
    drill.save()
    events.record("drill.answered", drill, actor=actor)
    if drill.contact_centre and drill.finance:
        _end(drill, "")
    return drill


@transaction.atomic
def keep_schedule() -> None:
    """Start a drill that is due, fail one that went unanswered, and sound any overdue alarm."""
    lock(Space.POLICY, 0)
    now, interval = timezone.now(), policy.DRILL_INTERVAL.get()
    first_event = Event.objects.order_by("id").first()
    began = first_event.at if first_event else now
    latest, passed = Drill.objects.last(), Drill.objects.filter(state=Drill.State.PASSED).last()

    if latest and latest.state == Drill.State.WAITING:
        if latest.answer_by <= now:
            absent = [team.replace("_", " ") for team in teams_owing(latest, frozenset(Role))]
            _end(latest, f"Nobody answered for: {', '.join(absent)}.")
    elif (latest.started_at if latest else began) + interval <= now:
        _start(DESK)
    last_passed_at = passed.started_at if passed else began
    if last_passed_at + interval + 2 * policy.DRILL_ANSWER_TIME.get() <= now:
        sound_alarm("drill overdue", "A successful drill of the kill switch is overdue.")


def _start(actor: Actor) -> Drill:
    failed = [claim for claim, self_test in SELF_TESTS.items() if not _passes(self_test)]
    drill = Drill.objects.create(answer_by=timezone.now() + policy.DRILL_ANSWER_TIME.get())
    events.record("drill.started", drill, actor=actor, probes=len(SELF_TESTS), failed=len(failed))
    if failed:
        _end(drill, f"The self-test could not show that {'; nor that '.join(failed)}.")
    else:
        raise_alert(Topic.DRILL, "If the kill switch were thrown now, would you be there? Say so.")
    return drill


def _end(drill: Drill, problem: str) -> None:
    drill.state, drill.problem = Drill.State.FAILED if problem else Drill.State.PASSED, problem
    drill.save(update_fields=["state", "problem"])
    events.record(f"drill.{drill.state}", drill, actor=DESK)
    if problem:
        sound_alarm("drill failed", f"The last drill of the kill switch failed. {problem}")
    else:
        clear_alarm("drill failed")
        clear_alarm("drill overdue")


def _passes(self_test: SelfTest) -> bool:
    try:
        with with_fixture() as fixture:
            return self_test(fixture)
    except Exception:
        logger.exception("A drill's self-test broke.")
        return False

"""One code given twice at once, and two admins who dismiss each other."""

from functools import partial

import pytest

from rebooking.accounts import roster
from rebooking.core.models import Appointment, Role
from tests.rebooking.accounts.helpers import CODE, enrol, sign_in

pytestmark = [pytest.mark.postgresql, pytest.mark.parametrize("is_locked", [True, False])]


def test_a_code_lets_in_one_of_two(desk, race, unlock, is_locked, settings):
    """With no cache, since two web processes would not share allauth's record of used codes."""
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.dummy.DummyCache"}}
    phone = enrol(sign_in("approver"))
    desk.clock.shift(30)
    if not is_locked:
        unlock("rebooking.accounts.factors")
    posts = [partial(sign_in("approver").post, CODE, {"code": phone.code()}) for _ in range(2)]
    answers = race(*posts, pause_after="rebooking.accounts.factors._time_step")
    statuses = sorted(answer.status_code for answer in answers)
    assert statuses == ([302, 400] if is_locked else [302, 302])


def test_one_of_two_admins_is_left(desk, race, unlock, is_locked):
    one, other = desk.admin, desk.staff(Role.ADMIN, "other")
    if not is_locked:
        unlock("rebooking.accounts.roster")
    race(
        partial(roster.dismiss, other.staff, Role.ADMIN, actor=one),
        partial(roster.dismiss, one.staff, Role.ADMIN, actor=other),
        pause_after="rebooking.accounts.roster._require_admin",
    )
    assert Appointment.objects.filter(role=Role.ADMIN).count() == (1 if is_locked else 0)

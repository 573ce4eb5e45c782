"""One code given twice at once, and two admins who dismiss each other."""

from functools import partial

import pytest

from rebooking.accounts import factors, roster
from rebooking.core.models import Appointment, Role
from tests.rebooking.accounts.helpers import enrol, sign_in
from tests.world import fresh

pytestmark = [pytest.mark.postgresql, pytest.mark.parametrize("is_locked", [True, False])]


def test_a_code_lets_in_one_of_two(desk, race, unlock, is_locked):
    phone = enrol(sign_in("approver"))
    desk.clock.shift(30)
    if not is_locked:
        unlock("rebooking.accounts.factors")
    give = partial(factors.check, fresh(desk.approver.staff), phone.code())
    outcomes = race(give, give, pause_after="rebooking.accounts.factors._step_of")
    assert sum(not isinstance(each, Exception) for each in outcomes) == (1 if is_locked else 2)


def test_one_of_two_admins_is_left(desk, race, unlock, is_locked):
    one, other = desk.admin, desk.staff(Role.ADMIN, "other")
    if not is_locked:
        unlock("rebooking.accounts.roster")
    race(
        partial(roster.dismiss, other.staff, Role.ADMIN, actor=one),
        partial(roster.dismiss, one.staff, Role.ADMIN, actor=other),
        pause_after="rebooking.accounts.roster._admin",
    )
    assert Appointment.objects.filter(role=Role.ADMIN).count() == (1 if is_locked else 0)

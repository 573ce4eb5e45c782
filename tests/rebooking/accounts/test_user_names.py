"""User names work in any case, even where stored ones differ only by case."""

import pytest

from rebooking.accounts import passwords, roster
from rebooking.core.errors import Invalid
from rebooking.core.models import Role, Staff
from tests.rebooking.accounts.helpers import lands, sign_in
from tests.world import PASSWORD


def test_a_name_works_in_any_case(desk):
    assert lands(sign_in("ReViewer")) == "/review/"
    assert lands(sign_in("REVIEWER", "not the password")) == "/accounts/login/"
    emile = desk.staff(Role.LEAD, "Émile").staff
    assert passwords.check("éMILE", PASSWORD, source="here") == emile
    with pytest.raises(Invalid, match="already someone"):
        roster.invite(
            username="émile", name="", email="", roles=[Role.LEAD], limit="", actor=desk.admin
        )


def test_names_that_differ_only_by_case_each_keep_their_own_account(desk):
    lower = desk.lead.staff
    upper = Staff.objects.create(username="LEAD", password=lower.password)
    for staff in (lower, upper):
        assert passwords.check(staff.username, PASSWORD, source="here") == staff
    with pytest.raises(Invalid, match="do not match"):
        passwords.check("Lead", PASSWORD, source="here")
    with pytest.raises(Invalid, match="could mean lead or LEAD"):
        roster.dismiss_by_command("Lead", None)
    assert roster.dismiss_by_command("LEAD", None) == upper

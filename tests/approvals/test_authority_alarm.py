import pytest

from approvals import alerts
from rebooking.core.models import Alarm, Role


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fare", "colleague", "alarmed"),
    [
        ("5000.00", None, False),
        ("5000.01", None, True),
        ("6000.00", "6000", False),
        ("6000.01", "6000", True),
        ("5000.00", "500", False),
    ],
)
def test_a_request_that_nobody_could_pass_raises_an_alarm(desk, fare, colleague, alarmed):
    if colleague:
        desk.staff(Role.APPROVER, "colleague", limit=colleague)
    refund = desk.refund(fare)
    alerts.check_authority()
    assert Alarm.objects.filter(text__contains=refund.booking.locator).exists() == alarmed


def test_naming_a_second_approver_clears_it(desk):
    desk.refund("9000.00")
    alerts.check_authority()
    desk.staff(Role.APPROVER, "colleague")
    alerts.check_authority()
    assert not Alarm.objects.exists()

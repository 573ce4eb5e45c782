"""An e-mail carries each change that its passenger has not seen. The server is real."""

# ruff: noqa: F811
from datetime import timedelta

import pytest

from rebooking.entitlements.results import REFUND_RIGHT
from review.disruptions.wording import IF_SILENT
from tests.rebooking.entitlements.helpers import delay
from tests.review.disruptions.conftest import _no_pause_between_batches, live  # noqa: F401
from tests.review.disruptions.test_briefings import launch, lost, reinstate  # noqa: F401
from tests.review.portal.test_mail import after, smtp  # noqa: F401


@pytest.mark.slow
def test_a_correction_is_not_lost_behind_later_news(smtp, live, after, lost):
    live.booking(lost)
    live.settle()
    after(minutes=1)
    reinstate(live, lost)
    live.settle()
    delay(live, lost, 70)
    live.settle()
    after(minutes=1)

    _, body = (mail.get_content() for mail in smtp.mails)
    assert body.index("no longer cancelled") < body.index("now leaves on Mon 8 Feb, 8:10")
    assert "is cancelled" not in body


@pytest.mark.slow
def test_an_earlier_departure_is_mailed(smtp, desk, after, lost):
    new = desk.flight()
    desk.accept(desk.show(desk.booking(lost), flights=[new])[0])
    desk.settle()
    after(minutes=1)
    desk.change_flight(new, estimated_departs=new.departs - timedelta(minutes=50))
    desk.settle()
    after(minutes=1)
    assert "now leaves on Mon 8 Feb, 11:10" in smtp.mails[-1].get_content()


def test_rights_that_have_ended_are_not_repeated(smtp, live, after, lost):
    live.booking(lost)
    live.settle()
    reinstate(live, lost)
    live.settle()
    after(minutes=1)
    body = smtp.mails[0].get_content()
    assert body.index("is cancelled") < body.index("no longer cancelled")
    assert (REFUND_RIGHT in body, IF_SILENT in body) == (False, False)


def test_a_notice_and_a_launch_say_each_thing_once(smtp, live, after, lost):
    live.booking(lost), live.flight()
    live.settle()
    launch(live)
    after(minutes=1)
    body = smtp.mails[0].get_content()
    assert [body.count(words) for words in ("is cancelled", REFUND_RIGHT, IF_SILENT)] == [1, 1, 1]
    assert body.index(REFUND_RIGHT) < body.index("An offer is waiting")

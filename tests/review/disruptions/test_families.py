"""Notices, automatic refunds and the board, when a party does not all do the same."""

from datetime import timedelta

import pytest

from approvals import requests
from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.core.actors import PASSENGER
from rebooking.models import Passenger
from rebooking.models.rights import Breakage
from rebooking.offers import lifecycle
from rebooking.privacy import erasure
from review.disruptions import breakages, reports, wording
from review.models import Handover, Message
from tests.parties import agree, divided, flights_for, refund_for, trip_of, who
from tests.rebooking.entitlements.helpers import delay
from tests.rebooking.privacy.helpers import close, places_of
from tests.review.disruptions import leads
from tests.review.disruptions.test_automatic_refunds import raised
from tests.world import fresh


@pytest.fixture
def lost(desk):
    return desk.cancelled_flight(number=507)


@pytest.fixture
def back(desk):
    return desk.flight(hours=200, route="FLL-EWR", number=508)


@pytest.fixture
def family(live, pages_are_open, lost, back):
    """Ada, Bo and the child Cy, who have been told that their outbound flight is cancelled."""
    booking = live.family(lost, back, types=("adult", "adult", "child"))
    live.settle()
    return booking


def news(booking):
    """Recheck the booking, and return the paragraphs of any notice that follows."""
    if not breakages.recheck([booking.pk]):
        return []
    return Message.objects.filter(conversation__booking=booking).last().text.split("\n\n")


def withdraw(booking):
    requests.withdraw(booking.refund_requests.get(), actor=PASSENGER)


def refunded_by_law():
    return [
        (" ".join(one.first_name for one in refund.offer.passengers), refund.amount_minor)
        for refund in raised()
    ]


class TestNotices:
    def test_dividing_is_no_news(self, live, family):
        agree(live, flights_for(live, family, "Ada", live.flight()))
        assert news(family) == []
        agree(live, flights_for(live, family, "Bo Cy", live.flight()))
        assert news(family) == []

    def test_nor_is_a_refund_for_one(self, live, family):
        agree(live, refund_for(live, family, "Ada"))
        assert news(family) == []
        live.wait(minutes=11)
        assert news(family) == []

    def test_a_flight_that_is_not_everyones_is_named_with_its_passengers(self, live, family):
        first, second = live.flight(), live.flight(number=77)
        agree(live, divided(live, family, Ada=first, Bo_Cy=second))
        news(family)
        live.change_flight(second, status="cancelled")

        status, refund, _, if_silent = news(family)

        theirs = "For Bo and Cy: "
        assert status == f"{theirs}Your flight {wording.flight_name(second)} is cancelled."
        assert (refund.startswith(theirs), refund.endswith("That is $505.02.")) == (True, True)
        assert if_silent == theirs + wording.IF_SILENT
        notice = "\n\n".join([status, refund, if_silent])
        assert wording.changes_in(notice, "") == [status]
        assert wording.without_the_refund_right(notice) == f"{status}\n\n{if_silent}"

    def test_a_flight_that_they_share_is_said_once_with_no_names(self, live, family, back):
        agree(live, divided(live, family, Ada=live.flight(), Bo_Cy=live.flight()))
        live.change_flight(back, status="cancelled")
        said = " ".join(news(family))
        assert (said.count("B6 508"), "For " in said) == (1, False)
        live.change_flight(back, status="scheduled")
        said = " ".join(news(family))
        assert (said.count("B6 508"), said.count("still booked"), "For " in said) == (1, 1, False)

    def test_a_correction_tells_each_what_it_means_for_them(self, live, family, lost):
        agree(live, refund_for(live, family, "Ada"))
        live.change_flight(lost, status="scheduled")

        everyone, *others = news(family)

        assert everyone == wording.reinstated(lost)
        assert f"For Ada: {wording.REFUND_STANDS}" in others
        theirs = [said for said in others if said.startswith("For Bo and Cy: ")]
        assert ("still booked" in theirs[0], wording.NO_REFUND in theirs[1]) == (True, True)
        assert (len(others), news(family)) == (3, [])

    def test_a_delay_for_one_does_not_repeat_the_notice_for_the_rest(self, live, family):
        new = live.flight()
        agree(live, flights_for(live, family, "Ada", new))
        delay(live, new, 90)
        assert news(family) == [f"For Ada: {wording.retimed(fresh(new))}"]

    def test_a_launch_names_them_too(self, desk, lost):
        family = desk.family(lost, types=("adult", "adult"))
        new = desk.flight(seats=2)
        agree(desk, flights_for(desk, family, "Ada", new))
        leads.launch(desk)
        notice = family.conversation.messages.last().text
        assert notice.startswith("For Bo: We are sorry that your flight JetBlue B6 507")
        assert ("a seat for Bo" in notice, wording.changes_in(notice, "")) == (True, [])

    def test_erasure_takes_out_even_a_name_that_has_since_changed(self, live, family):
        new = live.flight()
        agree(live, divided(live, family, Ada=new, Bo_Cy=live.flight()))
        Passenger.objects.filter(first_name="Ada").update(first_name="Ada: Zelda\nQuill")
        delay(live, new, 90)
        [notice] = news(family)
        assert notice.startswith("For Ada Zelda Quill: Your flight")
        Passenger.objects.filter(booking=family).update(first_name="Other")
        close(live, family)
        live.wait(days=10)

        assert not erasure.erase([family], on_request=True, actor=live.admin)

        assert not places_of("Zelda", "Quill", "Okafor")


class TestAutomaticRefunds:
    def test_only_those_left_on_the_cancelled_flight_are_refunded(self, live, family, back):
        new = live.flight(hours=60)
        agree(live, flights_for(live, family, "Ada", new))
        live.wait(hours=44)
        assert refunded_by_law() == [("Bo Cy", 252_51)]
        assert trip_of(family, "Ada") == [(new, "active"), (back, "active")]
        notice = raised()[0].offer.booking.conversation.messages.last()
        assert notice.text.startswith("For Bo and Cy: Your flight was cancelled")

    def test_one_who_withdrew_a_refund_has_chosen_and_the_rest_have_not(self, live, family):
        agree(live, refund_for(live, family, "Ada"))
        news(family)
        withdraw(family)
        assert news(family) == []
        live.wait(hours=44)
        assert refunded_by_law() == [("Bo Cy", 252_51)]

    def test_an_offer_to_others_does_not_hold_them_up(self, live, family):
        agree(live, flights_for(live, family, "Ada", live.flight(hours=60)))
        live.wait(hours=42, minutes=50)
        offer = flights_for(live, family, "Ada", live.flight(hours=90))
        live.show(family, offers=[offer])
        live.wait(minutes=15)
        assert (refunded_by_law(), fresh(offer).state) == ([("Bo Cy", 252_51)], "shown")

    def test_their_own_offer_does_though_the_others_time_is_up(self, live, family):
        new = live.flight(hours=60)
        agree(live, flights_for(live, family, "Ada", new))
        live.change_flight(new, status="cancelled")
        live.show(family, offers=[flights_for(live, family, "Bo Cy", live.flight(hours=100))])
        live.wait(hours=1)
        live.wait(hours=84)
        assert refunded_by_law() == [("Ada", 150_00)]
        live.wait(hours=16)
        assert refunded_by_law() == [("Ada", 150_00), ("Bo Cy", 252_51)]

    def test_groups_that_share_the_cancelled_flight_get_one_refund(self, live, family, back):
        agree(live, divided(live, family, Ada=live.flight(), Bo_Cy=live.flight()))
        live.change_flight(back, status="cancelled")
        live.wait(hours=1)
        live.wait(days=5)
        assert refunded_by_law() == [("Ada Bo Cy", 402_51)]
        assert raised()[0].state == "awaiting_approval"

    def test_with_dividing_off_they_go_to_staff(self, live, family):
        agree(live, flights_for(live, family, "Ada", live.flight(hours=60)))
        live.policy(divide_parties="off")
        live.wait(hours=44)
        note = Handover.objects.get(reason=Handover.Reason.RIGHTS).note
        assert refunded_by_law() == []
        assert note.startswith("Bo Okafor and Cy Okafor chose nothing")
        assert "ask an admin to turn on divide_parties" in note

    def test_the_door_divides_nobody_by_law(self, live, family):
        live.clock.shift(timedelta(hours=44))
        offer = refund_for(live, family, "Ada", journey=trips.journey_to_change(family))
        assert "never divided" in entitlements.why_not_automatic(offer)

    def test_the_door_counts_each_groups_own_time_to_choose(self, live, family):
        new = live.flight(hours=30)
        agree(live, flights_for(live, family, "Ada", new))
        live.change_flight(new, status="cancelled")
        news(family)
        live.clock.shift(timedelta(hours=44))
        due = entitlements.refund_due(family).by_law
        offer = lifecycle.create_offer(
            family, "refund", "disruption", due.amount, due.segments, "", live.reviewer
        )
        assert "time to choose" in entitlements.why_not_automatic(offer)
        Breakage.objects.update(refund_at=offer.expires_at - timedelta(days=1))
        assert entitlements.why_not_automatic(offer) == ""


class TestTheBoard:
    def test_each_passenger_counts_under_what_happened_to_them(self, desk, lost):
        family = desk.family(lost, types=("adult", "adult", "adult", "infant"))
        agree(desk, flights_for(desk, family, "Ada", desk.flight()))
        agree(desk, refund_for(desk, family, "Bo"))

        counts = {"affected": 4, "rebooked": 1, "refund_waiting": 1, "silent": 2}
        assert reports.storm_board().by_flight == {lost.pk: counts}
        assert [row[1:] for row in reports.parties_of(lost)] == [
            ("silent", who(family, "Cy Di")),
            ("refund_waiting", who(family, "Bo")),
            ("rebooked", who(family, "Ada")),
        ]
        browser = desk.browser(desk.lead)
        board = browser.get("/storm/").text
        assert (
            "1 lap infant, who needs no seat. Those with no flights or offer need 1 seat." in board
        )
        assert "(infant on a lap)" in browser.get(f"/storm/?flight={lost.pk}").text

    def test_an_offer_counts_only_for_its_passengers(self, desk, lost):
        family = desk.family(lost)
        desk.show(family, offers=[flights_for(desk, family, "Ada Di", desk.flight())])
        assert reports.storm_board().everyone == {"affected": 4, "offered": 2, "silent": 2}

    def test_each_counts_under_their_own_flight(self, desk, lost):
        family, new = desk.family(lost), desk.flight()
        agree(desk, flights_for(desk, family, "Ada", new))
        desk.change_flight(new, status="cancelled")
        assert reports.storm_board().by_flight == {
            lost.pk: {"affected": 3, "silent": 3},
            new.pk: {"affected": 1, "silent": 1},
        }

    def test_what_they_do_with_the_other_direction_does_not_count(self, desk, lost, back):
        booking = desk.booking(lost, back)
        desk.accept(*desk.show(booking, flights=[desk.flight()]))
        desk.change_flight(back, status="cancelled")
        agree(desk, refund_for(desk, booking, journey=trips.journeys_of(booking)[1]))
        assert reports.storm_board().by_flight == {lost.pk: {"affected": 1, "rebooked": 1}}

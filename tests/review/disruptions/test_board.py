from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from approvals import door
from rebooking.core.actors import DESK, PASSENGER
from rebooking.offers import showing
from review.conversations import handover
from review.disruptions import reports, storm_profile, views
from review.models import Handover, Recovery
from tests.rebooking.confirming.helpers import say
from tests.review.disruptions import leads
from tests.world import fresh


def text_of(response):
    return " ".join(response.content.decode().split())


@pytest.mark.slow
def test_each_passenger_counts_once_under_the_flight_that_broke_their_trip(desk):
    lost, spare = desk.cancelled_flight(), desk.flight(seats=30)
    desk.accept(*desk.show(desk.booking(lost, party=4), flights=[spare]))
    desk.refund(booking=desk.booking(lost, party=3))
    desk.show(desk.booking(lost, party=2), flights=[spare])
    desk.booking(lost, desk.cancelled_flight(hours=60, route="FLL-EWR"))
    desk.booking(spare)

    shown = reports.storm_board()

    counts = {"affected": 10, "rebooked": 4, "refund_waiting": 3, "offered": 2, "silent": 1}
    assert (shown.everyone, shown.by_flight) == (counts, {lost.pk: counts})
    desk.change_flight(spare, status="cancelled")
    desk.settle()
    assert reports.storm_board().by_flight == {
        lost.pk: {"affected": 6, "refund_waiting": 3, "silent": 3},
        spare.pk: {"affected": 5, "silent": 5},
    }


def test_the_board_looks_back_a_week_or_as_far_as_is_asked(desk):
    lost = desk.booking().segments.get().flight
    desk.clock.shift(timedelta(days=6))
    assert reports.storm_board().everyone["affected"] == 1
    desk.clock.shift(timedelta(days=6))
    browser = desk.browser(desk.lead)
    assert "Nobody is stranded" in browser.get("/storm/?days=99999999999").text
    assert f"?days=30&amp;flight={lost.pk}" in browser.get("/storm/?days=30").text
    assert browser.get(f"/storm/?days=30&flight={lost.pk}").context["rows"]


def test_a_long_delay_counts_before_and_after_the_flight_leaves(desk):
    home, abroad = desk.flight(hours=1), desk.flight(hours=1, route="EWR-CUN")
    desk.booking(home, party=2), desk.booking(abroad)
    for flight in (home, abroad):
        desk.change_flight(flight, estimated_departs=flight.departs + timedelta(hours=4))
    late_abroad = {abroad.pk: {"affected": 1, "late": 1}}
    assert reports.storm_board().by_flight == {home.pk: {"affected": 2, "silent": 2}} | late_abroad
    desk.change_flight(home, status="departed", estimated_departs=home.estimated_departs)
    assert reports.storm_board().by_flight == {home.pk: {"affected": 2, "late": 2}} | late_abroad


@pytest.mark.slow
def test_silent_and_refunded_count_only_those_who_are(desk):
    lost, spare = desk.cancelled_flight(), desk.flight(seats=30)
    desk.booking(lost)
    showing.decline(*desk.show(desk.booking(lost, party=2), flights=[spare]), actor=PASSENGER)
    with transaction.atomic():
        asking = desk.conversation(desk.booking(lost, party=3))
        handover.hand_over(asking, Handover.Reason.SPECIAL_CARE, actor=DESK)
    rejected = desk.refund(booking=desk.booking(lost, party=4, fare="900"))
    door.reject(
        rejected, reason="Paid already.", seen=fresh(rejected.booking).revision, actor=desk.approver
    )
    desk.show(rejected.booking)  # Staff have answered them, so they no longer wait.
    desk.refund(booking=desk.booking(lost, party=2, fare="900"))
    desk.refund(booking=desk.booking(lost, fare="90"))
    desk.wait(minutes=11)

    assert reports.storm_board().everyone == {
        "affected": 13,
        "silent": 1,
        "declined": 2,
        "waiting": 3,
        "refused": 4,
        "refund_waiting": 2,
        "refunded": 1,
    }


def test_a_flights_passengers_come_a_page_at_a_time_and_by_column(desk, monkeypatch):
    monkeypatch.setattr(views, "ROWS_ON_A_PAGE", 2)
    lost = desk.cancelled_flight()
    *silent, offered = (desk.booking(lost) for _ in range(3))
    desk.show(offered, flights=[desk.flight()])
    browser = desk.browser(desk.lead)
    for query, shown in (("", silent), ("&page=2", [offered]), ("&only=offered", [offered])):
        page = browser.get(f"/storm/?flight={lost.pk}{query}")
        assert [party.booking for party in page.context["rows"]] == shown
        assert "Silent (2)" in page.text


@pytest.mark.slow
def test_a_plan_leads_with_who_goes_where_and_keeps_count_of_every_answer(desk):
    desk.policy(confirm_changes="on")
    lost, early, later = desk.cancelled_flight(), desk.flight(seats=2), desk.flight(hours=30)
    couple, trio = desk.booking(lost, party=2), desk.booking(lost, party=3)
    plan = leads.plan(desk)
    browser, url = desk.browser(desk.lead), plan.get_absolute_url()

    page = text_of(browser.get(url))
    assert "<dt>Get new flights</dt><dd>5</dd>" in page
    assert page.index("Who goes on which") < page.index("Launch</h2>") < page.index("First come")
    assert reports.flight_loads(plan) == [(early, 2, 1), (later, 3, 1)]
    aboard = browser.get(f"{url}?flight={early.pk}").text
    assert (couple.locator in aboard, "Bo Okafor" in aboard) == (True, True)
    assert trio.locator not in aboard

    leads.launch(desk, plan)
    desk.accept(couple.offers.get(kind="itinerary"))
    say(desk.accept(trio.offers.get(kind="itinerary")).confirmations.get(), "refused")
    page = text_of(browser.get(url))
    assert "Accepted, confirming</dt><dd>2</dd>" in page
    assert "Accepted, not confirmed</a></dt><dd>3</dd>" in page


def test_a_short_delay_counts_only_for_those_whose_connection_it_breaks(desk):
    inbound, onward = desk.flight(hours=1, route="BOS-EWR"), desk.flight(hours=5, seats=0)
    connecting = desk.booking(inbound, onward, party=2)
    desk.booking(inbound)
    desk.change_flight(inbound, estimated_departs=inbound.departs + timedelta(hours=1))
    assert reports.storm_board().by_flight == {onward.pk: {"affected": 2, "silent": 2}}
    desk.flight(hours=7)
    leads.launch(desk)
    desk.accept(connecting.offers.get())
    assert reports.storm_board().by_flight == {onward.pk: {"affected": 2, "rebooked": 2}}


def test_the_board_takes_the_same_queries_however_many_are_stranded(desk):
    browser, counts = desk.browser(desk.lead), []
    for _ in range(2):
        desk.booking(), desk.booking()
        with CaptureQueriesContext(connection) as queries:
            assert "EWR–FLL" in text_of(browser.get("/storm/?q=ewr"))
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert "No broken flight leaves or reaches &lt;B&gt;" in text_of(browser.get("/storm/?q=<b>"))


def test_a_flight_opens_on_those_whose_trips_it_broke_with_the_silent_first(desk):
    lost, spare = desk.cancelled_flight(), desk.flight(seats=30)
    onward = desk.cancelled_flight(hours=60, route="FLL-EWR")
    moved, silent = desk.booking(lost), desk.booking(lost, onward)
    desk.accept(*desk.show(moved, flights=[spare]))
    browser = desk.browser(desk.lead)

    assert f'href="?flight={lost.pk}"' in browser.get("/storm/").text
    rows = browser.get(f"/storm/?flight={lost.pk}").context["rows"]
    assert [row[:2] for row in rows] == [(silent, "silent"), (moved, "rebooked")]
    assert "Nobody is stranded by this flight" in browser.get(f"/storm/?flight={onward.pk}").text
    assert browser.get(f"/storm/?flight={10**30}").status_code == 404


@pytest.mark.slow
def test_a_lead_plans_reads_and_launches_with_plain_forms(desk):
    placed, too_many = desk.booking(), desk.booking(party=4)
    desk.flight(seats=1)
    browser = desk.browser(desk.lead)
    assert "Waiting for a worker" in text_of(browser.post("/storm/plans/", follow=True))
    url = leads.work(Recovery.objects.get()).get_absolute_url()

    page = text_of(browser.get(f"{url}?reason=no_seats"))
    assert "we are holding a seat" in page
    assert "not yet found 4 seats" in page
    assert too_many.names in page
    assert f"{too_many.segments.get().flight}<br>" in page
    assert "I have read" not in text_of(desk.browser(desk.auditor).get(url))
    for form, why in (
        ({}, "read the samples."),
        ({"wording": "on", "offers_last": "soon"}, "“soon” is not a length of time"),
    ):
        assert why in text_of(browser.post(f"{url}launch/", form, follow=True))
    assert not placed.offers.exists()

    form = {"wording": "on", "offers_last": "90m"}
    assert "0 of 5 passengers" in text_of(browser.post(f"{url}launch/", form, follow=True))
    assert "stopped it" in text_of(browser.post(f"{url}stop/", follow=True))
    browser.post(f"{url}launch/", form)
    leads.work(Recovery.objects.get())
    offer = placed.offers.get()
    assert round((offer.expires_at - offer.shown_at) / timedelta(minutes=1)) == 90
    showing.decline(offer, actor=PASSENGER)
    assert "<dt>Declined</dt><dd>1</dd>" in text_of(browser.get(url))


def test_the_profile_is_switched_from_the_board(desk):
    browser = desk.browser(desk.lead)
    too_long = browser.post("/storm/profile/on/", {"length": "9d"}, follow=True)
    assert "up to 24 hours" in text_of(too_long)
    switched = browser.post("/storm/profile/on/", {"length": "2h"}, follow=True)
    assert "It ends by itself on Sun 7 Feb, " in text_of(switched)
    desk.browser(desk.admin).post("/storm/profile/off/")
    assert storm_profile.ends_at() is None

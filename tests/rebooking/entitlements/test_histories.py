"""Working out from a booking's segments what happened to each of its journeys."""

from datetime import timedelta

import pytest

from rebooking import entitlements
from rebooking.core.money import Money
from rebooking.entitlements import histories
from rebooking.entitlements.records import Records
from rebooking.models import Flight, Segment
from rebooking.offers import money_offers
from tests.rebooking.entitlements.helpers import (
    compensation,
    delay,
    in_europe,
    on,
    report,
    rights,
    shown,
)
from tests.rebooking.offers.helpers import show
from tests.world import START, fresh

EUROPEAN = {"route": "AMS-BCN", "carrier": "KL", "cause": "carrier"}


def history(booking):
    [only] = histories.of_booking(booking := fresh(booking), Records([booking]))
    return only


def connection(desk):
    return desk.flight(route="AMS-CDG", hours=19), desk.flight(route="CDG-BCN", hours=27)


class TestWhetherTheyTravelled:
    def test_yes_once_it_has_landed_or_is_reported_flown(self, desk):
        flight = desk.flight()
        waiting, flown = desk.booking(flight), desk.booking(flight, flown=True)
        assert (history(waiting).travels, history(flown).travels) == (None, True)
        desk.clock.move_to(flight.arrives, tick=False)
        assert history(waiting).travels is True

    def test_not_known_while_it_is_cancelled_or_a_refund_waits(self, desk):
        cancelled, late = desk.booking(), desk.booking(flight := desk.flight())
        delay(desk, flight, 200)
        desk.refund("500.00", booking=late)
        desk.clock.shift(timedelta(days=3))
        assert (history(cancelled).travels, history(late).travels) == (None, None)

    @pytest.mark.slow
    def test_no_once_it_is_refunded(self, desk):
        refund = desk.refund()
        desk.wait(minutes=11)
        assert history(refund.booking).travels is False

    def test_a_flight_that_they_flew_is_not_lost_whatever_else_is_said(self, desk):
        assert history(desk.booking(flown=True)).lost == []


class TestWhereTheyWait:
    def test_at_the_flight_that_leaves_latest(self, desk):
        first, second = connection(desk)
        delay(desk, second, 200)
        found = history(desk.booking(first, second))
        assert found.wait(found.original).flight == second

    @pytest.mark.parametrize(("minutes_early", "at_the_first"), [(60, False), (61, True)])
    def test_unless_the_first_leaves_much_earlier(self, desk, minutes_early, at_the_first):
        booking = desk.booking(*(flights := connection(desk)))
        desk.change_flight(
            flights[0], departs=flights[0].departs - timedelta(minutes=minutes_early)
        )
        found = history(booking)
        assert (found.wait(found.original).flight == flights[0]) == at_the_first


class TestWhichFlightIsToBlame:
    def blamed(self, booking):
        found = history(booking)
        return [
            segment.flight for segment in histories.disrupting_segments(found.since(found.original))
        ]

    @pytest.mark.parametrize(("minutes", "blamed"), [(14, 1), (15, 2)])
    def test_a_quarter_of_an_hour_is_noticed(self, desk, minutes, blamed):
        booking = desk.booking(*(flights := connection(desk)))
        delay(desk, flights[0], 200)
        delay(desk, flights[1], minutes)
        assert self.blamed(booking) == list(flights[:blamed])

    @pytest.mark.parametrize("flew_after_all", [False, True])
    def test_denied_boarding_comes_before_a_cancellation(self, desk, flew_after_all):
        first, second = connection(desk)
        desk.change_flight(second, status="cancelled")
        segments = [on(first, denied_boarding=True, flown=flew_after_all), on(second)]
        assert self.blamed(desk.booking(first, segments=segments)) == [
            second if flew_after_all else first
        ]

    def test_a_move_blames_the_flight_that_was_left_and_is_a_break_in_the_new(self, desk):
        booking = desk.booking(old := desk.flight())
        report(desk, booking, on(old, state="moved"), on(new := desk.flight(hours=30)))
        assert self.blamed(booking) == [old]
        assert [broken.segment.flight for broken in rights(booking).breaks] == [new]


class TestWhenTheyWereTold:
    def test_of_a_flight_by_its_announcement_or_else_its_last_change(self, desk):
        told = START - timedelta(days=3)
        booking = desk.booking(flight := desk.cancelled_flight(announced_at=told))
        assert histories.notified_at(history(booking).current[0]) == told
        Flight.objects.update(announced_at=None, changed_at=told + timedelta(days=1))
        assert histories.notified_at(history(booking).current[0]) == fresh(flight).changed_at
        Flight.objects.update(changed_at=None)
        assert histories.notified_at(history(booking).current[0]) == fresh(flight).updated_at

    @pytest.mark.parametrize(("minutes_late", "is_denied"), [(0, False), (30, True)])
    def test_of_anything_else_by_the_change_to_their_booking(self, desk, minutes_late, is_denied):
        booking = desk.booking(
            flight := desk.flight(), segments=[on(flight, denied_boarding=is_denied)]
        )
        if minutes_late:
            delay(desk, flight, minutes_late)
        assert histories.notified_at(history(booking).current[0]) == fresh(booking).changed_at


class TestWhatIsOwed:
    def test_a_cancellation_under_no_law_is_refunded_as_one(self, desk):
        assert rights(in_europe(desk, route="NRT-SYD")).refund.rule == "The flight was cancelled"

    def test_being_denied_boarding_leaves_no_way_through(self, desk):
        flight = desk.flight(route="NRT-SYD")
        booking = desk.booking(flight, segments=[on(flight, denied_boarding=True)])
        assert rights(booking).refund.rule == "Boarding was denied"

    def test_a_missed_connection_breaks_the_second_flight_and_was_no_way_to_stay(self, desk):
        booking = desk.booking(*(flights := connection(desk)))
        delay(desk, flights[0], 300)
        assert [broken.segment.flight for broken in rights(booking).breaks] == [flights[1]]
        desk.accept(show(desk, booking, desk.flight(hours=40, route="AMS-BCN")))
        assert not history(booking).could_have_stayed

    def test_leaving_a_delayed_flight_for_one_no_sooner_pays_only_if_staying_would_have(self, desk):
        for minutes, owed in [(300, ["€250.00"]), (100, [])]:
            booking = desk.booking(flight := desk.flight(hours=19, **EUROPEAN))
            delay(desk, flight, 400, cause="carrier")
            desk.accept(show(desk, booking, desk.flight(hours=30, **EUROPEAN)))
            delay(desk, flight, minutes, cause="carrier")
            Segment.objects.filter(booking=booking, state="active").update(flown=True)
            assert compensation(booking) == owed

    def test_a_late_flight_that_was_never_retimed_raises_no_doubt(self, desk):
        booking = desk.booking(flight := desk.flight(hours=-12, **EUROPEAN))
        desk.change_flight(
            flight, estimated_arrives=flight.arrives + timedelta(hours=4), cause="carrier"
        )
        assert compensation(booking) == ["€250.00"]

    @pytest.mark.slow
    def test_a_refund_taken_after_the_news_keeps_the_compensation(self, desk):
        booking = desk.booking(flight := desk.flight(**EUROPEAN))
        desk.change_flight(flight, status="cancelled", cause="carrier")
        desk.refund(booking=booking)
        desk.wait(minutes=11)
        assert compensation(booking) == ["€250.00"]

    @pytest.mark.slow
    def test_a_close_rerouting_counts_against_them_only_once_they_have_passed_it_over(self, desk):
        booking = in_europe(desk, currency="USD")
        _, refund = desk.show(booking, flights=[desk.flight(hours=20, **EUROPEAN)], refund=True)
        assert (compensation(booking), rights(booking).questions) == ([], [])
        desk.accept(refund)
        desk.wait(minutes=11)
        assert compensation(booking) == []
        assert "could have arrived sooner" in rights(booking).questions[0].why

    @pytest.mark.parametrize("end", ["departs", "arrives"])
    def test_a_small_delay_at_either_end_leaves_a_retiming_in_doubt(self, desk, end):
        booking, later = desk.booking(flight := desk.flight(**EUROPEAN)), timedelta(hours=4)
        times = {"departs": flight.departs + later, "arrives": flight.arrives + later}
        estimates = {f"estimated_{name}": at for name, at in times.items()}
        estimates[f"estimated_{end}"] += timedelta(minutes=5)
        desk.change_flight(flight, **times, **estimates, cause="carrier")
        desk.clock.shift(timedelta(days=2))
        assert "timetable" in rights(booking).questions[0].why

    def test_leaving_hours_early_is_a_disruption(self, desk):
        booking = desk.booking(flight := desk.flight())
        desk.change_flight(flight, departs=flight.departs - timedelta(hours=3))
        assert rights(booking).is_disrupted

    def test_a_claim_counts_only_under_its_own_head_and_journey(self, desk):
        out = desk.cancelled_flight(**EUROPEAN)
        back = desk.cancelled_flight(**EUROPEAN | {"route": "BCN-AMS", "hours": 100})
        booking = desk.booking(out, back)
        desk.accept(shown(money_offers.offer_care, booking)[0])
        assert compensation(booking) == ["€250.00", "€250.00"]
        desk.accept(shown(money_offers.offer_compensation, booking)[0])
        assert compensation(booking) == ["€250.00"]

    def test_a_ruling_answers_only_its_own_question_on_its_own_journey(self, desk):
        out = desk.cancelled_flight(route="AMS-BCN")
        booking = desk.booking(out, desk.cancelled_flight(route="BCN-AMS", hours=100))
        key, broken = rights(booking).questions[0].key, Money(10_00, "EUR")
        entitlements.settle(booking, key, broken, note="Agreed.", actor=desk.lead)
        assert (compensation(booking), len(rights(booking).questions)) == (["€10.00"], 1)
        booking.rulings.model.objects.create(
            **booking.rulings.values().get()
            | {"id": None, "question": "Another", "amount_minor": 1}
        )
        assert compensation(booking) == ["€10.00"]


class TestCareAfterChoosing:
    def heads(self, booking):
        return [debt.head for debt in rights(booking).care]

    def test_whoever_lost_their_flight_or_was_moved_waits_for_the_new_one(self, desk):
        rebooked = in_europe(desk)
        desk.accept(show(desk, rebooked, desk.flight(hours=45, **EUROPEAN)))
        moved = desk.booking(old := desk.flight(hours=19, seats=0, **EUROPEAN))
        delay(desk, old, 130)
        report(desk, moved, on(old, state="moved"), on(desk.flight(hours=30, seats=0, **EUROPEAN)))
        desk.accept(show(desk, moved, desk.flight(hours=45, **EUROPEAN)))
        assert self.heads(rebooked) == self.heads(moved) == ["meal", "hotel"]

    def test_whoever_takes_a_sooner_flight_waits_only_for_that(self, desk):
        booking = desk.booking(late := desk.flight(hours=19, **EUROPEAN))
        delay(desk, late, 26 * 60)
        desk.accept(show(desk, booking, desk.flight(hours=23, **EUROPEAN)))
        assert self.heads(booking) == ["meal"]

    def test_nobody_waits_for_a_flight_that_leaves_early(self, desk):
        booking = desk.booking(flight := desk.flight(hours=19, **EUROPEAN))
        desk.change_flight(flight, departs=flight.departs - timedelta(hours=2))
        assert self.heads(booking) == []

    def test_two_share_a_room(self, desk):
        booking = in_europe(desk, party=2)
        desk.accept(show(desk, booking, desk.flight(hours=45, **EUROPEAN)))
        assert [str(debt.amount) for debt in rights(booking).care] == ["$50.00", "$150.00"]

"""Both sides of every boundary in the tables, and what must hold between them."""

from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rebooking.core.airports import airport
from rebooking.core.money import Money
from rebooking.entitlements.law import europe, regimes
from rebooking.entitlements.law.terms import HEADS, Case, Cause, Event, Regime

US, EU, UK, CANADA = Regime
STAFF = "staff"


def case(route, event, late=None, *, leaves=None, hours=0, home="US", fare=300_00, **facts):
    origin, destination = map(airport, route.split("-"))
    usual = {"day": date(2027, 2, 8), "travels": True, "cause": Cause.CARRIER, "fare": Money(fare)}
    return Case(
        origin=origin,
        destination=destination,
        event=Event(event),
        departure_shift=late if leaves is None else leaves,
        arrival_shift=late,
        notice=hours * 60,
        carrier_home=home,
        **usual | facts,
    )


def pays(regime, *args, **facts):
    finding = regimes.judge(case(*args, **facts), [regime] if regime else Regime).compensation
    if finding.owed is None:
        return STAFF
    return finding.amount.decimal if finding.owed else 0


def refunds(regime, *args, **facts):
    return regimes.judge(case(*args, **facts, travels=False), [regime]).refund.owed


def feeds(regime, *args, **facts):
    return regimes.judge(case(*args, **facts), [regime]).meals.owed


class TestUnitedStates:
    def test_significant_changes(self):
        for route, limit in [("JFK-LAX", 180), ("JFK-SJU", 180), ("LHR-JFK", 360)]:
            shifts = (-limit, 1 - limit, limit - 1, limit)
            owed = [refunds(US, route, "schedule_change", shift) for shift in shifts]
            assert owed == [True, False, False, True]
        assert not refunds(US, "JFK-LAX", "delayed", 179, leaves=500)
        assert not refunds(US, "AMS-BCN", "cancelled")
        assert refunds(US, "JFK-LAX", "cancelled", 0)
        for change in ("other_airport", "more_connections", "lower_cabin", "less_accessible"):
            assert refunds(US, "JFK-LAX", "schedule_change", 0, **{change: True})

    def test_denied_boarding(self):
        for route, limit in [("ORD-LGA", 120), ("ORD-LHR", 240)]:
            sums = [pays(US, route, "denied_boarding", t) for t in (60, 61, limit - 1, limit, None)]
            assert sums == [0, 600, 600, 1200, 1200]
        assert pays(US, "LHR-ORD", "denied_boarding", 500) == 0
        assert pays(US, "ORD-LGA", "denied_boarding", 500, cause=Cause.SAFETY) == 0
        assert pays(US, "ORD-LGA", "denied_boarding", 500, fare=0) == STAFF

    def test_a_refund_is_automatic_if_it_is_owed_and_not_for_denied_boarding(self):
        def judged(event, late):
            award = regimes.judge(case("JFK-LAX", event, late, travels=False), [US])
            return award.refund.owed, award.refund_is_automatic, award.refund.rule[-6:-1]

        assert judged("downgraded", 0) == (True, True, "260.6")
        assert judged("denied_boarding", 0) == (True, False, "250.9")
        assert judged("delayed", 10) == (False, False, "260.2")
        assert not regimes.judge(case("AMS-BCN", "cancelled", travels=False)).refund_is_automatic

    def test_the_caps_follow_their_date(self):
        for day, caps in [
            (date(2024, 10, 27), [STAFF, STAFF]),
            (date(2025, 1, 21), [775, 1550]),
            (date(2025, 1, 22), [1075, 2150]),
        ]:
            bumped = {"route": "ORD-LGA", "event": "denied_boarding", "fare": 900_00, "day": day}
            assert [pays(US, late=late, **bumped) for late in (61, 120)] == caps


class TestEurope:
    def test_the_bands_include_their_upper_ends(self):
        bands = [europe.band(km) for km in (1500, 1500.001, 3500, 3500.001)]
        assert bands == [europe.SHORT, europe.MEDIUM, europe.MEDIUM, europe.LONG]

    def test_a_long_trip_within_the_union_is_in_the_middle_band(self):
        assert pays(EU, "HEL-LPA", "delayed", 200) == pays(EU, "CDG-RUN", "delayed", 300) == 400
        assert pays(UK, "HEL-LPA", "delayed", 300, home="GB") == 520

    def test_who_is_covered(self):
        for route, home, under_eu, under_uk in [
            ("CDG-JFK", "US", True, False),
            ("JFK-CDG", "US", False, False),
            ("JFK-CDG", "NO", True, False),
            ("JFK-CDG", "GB", False, True),
            ("JFK-OSL", "GB", False, False),
            ("KEF-JFK", "US", True, False),
            ("JFK-LHR", "US", False, False),
            ("JFK-LHR", "IE", False, True),
            ("JFK-LHR", "GB", False, True),
            ("JFK-LHR", "CH", False, False),
            ("LHR-CDG", "FR", True, True),
            ("JFK-DXB", "DE", False, False),
        ]:
            covered = [refunds(regime, route, "cancelled", home=home) for regime in (EU, UK)]
            assert covered == [under_eu, under_uk], (route, home)

    def test_notice_and_rerouting(self):
        for hours, leaves, late, owed in [
            (168, -120, 239, 0),
            (168, -121, 0, 125),
            (168, 0, 240, 250),
            (167, -60, 119, 0),
            (167, -61, 0, 125),
            (167, -61, -61, 250),
            (167, 0, 120, 125),
            (167, 0, 121, 250),
            (-1, 0, 119, 0),
        ]:
            assert pays(EU, "AMS-BCN", "cancelled", late, leaves=leaves, hours=hours) == owed

    def test_halving_and_care_go_by_band(self):
        for regime, route, limit, full in [
            (EU, "AMS-BCN", 120, 250),
            (EU, "FRA-ATH", 180, 400),
            (EU, "CDG-JFK", 240, 600),
            (UK, "LHR-EDI", 120, 220),
            (UK, "LHR-ATH", 180, 350),
            (UK, "LHR-JFK", 240, 520),
        ]:
            for event in ("cancelled", "denied_boarding"):
                assert [pays(regime, route, event, t) for t in (limit, limit + 1)] == [
                    full / 2,
                    full,
                ]
            assert [feeds(regime, route, "delayed", t) for t in (limit - 1, limit)] == [False, True]

    def test_delays(self):
        sums = [pays(EU, "CDG-JFK", "delayed", late) for late in (179, 180, 239, 240, 241)]
        assert sums == [0, 300, 300, STAFF, 600]
        assert pays(EU, "FRA-ATH", "delayed", 180, cause=Cause.SAFETY) == 400
        assert [refunds(EU, "FRA-ATH", "delayed", 400, leaves=t) for t in (299, 300)] == [
            False,
            True,
        ]
        assert [pays(EU, route, "delayed", 300) for route in ("ZRH-JFK", "ZRH-BCN")] == [STAFF, 250]
        days = (date(2027, 10, 22), date(2027, 10, 23))
        assert [pays(EU, "AMS-BCN", "delayed", 180, day=day) for day in days] == [250, STAFF]

    def test_a_flight_brought_forward_is_cancelled_and_never_halved(self):
        moved = ("AMS-BCN", "schedule_change")
        assert [pays(EU, *moved, shift) for shift in (-60, -61)] == [0, 250]
        assert [pays(EU, *moved, shift, hours=168) for shift in (-120, -121)] == [0, 250]
        assert [refunds(EU, *moved, shift, hours=900) for shift in (-60, -61)] == [False, True]

    def test_care_needs_no_delay_for_those_who_lost_their_seat_or_must_leave_early(self):
        for event, shift in [("cancelled", 0), ("denied_boarding", 0), ("schedule_change", -61)]:
            assert feeds(EU, "AMS-BCN", event, shift)
        assert not feeds(EU, "AMS-BCN", "downgraded", -61)

    def test_two_weeks_notice_excuses_a_new_timetable_but_never_a_delay(self):
        foretold = {"route": "AMS-BCN", "hours": 336}
        assert pays(EU, event="delayed", late=200, **foretold) == 250
        assert pays(EU, event="schedule_change", late=200, **foretold) == 0
        brought_forward = case(event="delayed", late=-200, **foretold)
        assert regimes.judge(brought_forward).compensation.rule.startswith("Notice came 14 days")

    def test_denied_boarding_has_no_defence(self):
        assert pays(EU, "AMS-BCN", "denied_boarding", cause=None) == 250

    def test_the_doubts_about_a_delay_go_no_further_than_they_must(self):
        assert pays(EU, "AMS-BCN", "delayed", 240) == 250
        assert pays(UK, "LHR-ZRH", "delayed", 300) == 220

    def test_a_halved_sum_says_why(self):
        finding = regimes.judge(case("AMS-BCN", "cancelled", 120), [EU]).compensation
        assert "halved for arriving within 2 hours" in finding.rule

    def test_leaving_early_by_a_little_does_not_stop_the_halving(self):
        assert pays(EU, "AMS-BCN", "cancelled", -10, leaves=-61) == 250
        assert pays(EU, "AMS-BCN", "cancelled", -10, leaves=-10) == 0

    def test_a_downgrade_is_rounded_up_to_the_cent(self):
        assert pays(EU, "AMS-BCN", "downgraded", 0, fare=100_01) == Decimal("30.01")

    def test_a_downgrade_between_overseas_departments_is_within_the_union(self):
        assert pays(EU, "PTP-RUN", "downgraded", 0) == 150

    def test_downgrades(self):
        routes = ("AMS-BCN", "HEL-LPA", "CDG-JFK", "CDG-RUN")
        assert [pays(EU, route, "downgraded", 0) for route in routes] == [90, 150, 225, 225]


class TestCanada:
    def test_the_tiers(self):
        for event, large, sums in [
            ("delayed", True, [0, 400, 400, 700, 700, 1000]),
            ("cancelled", False, [0, 125, 125, 250, 250, 500]),
            ("denied_boarding", False, [900, 900, 900, 1800, 1800, 2400]),
        ]:
            delays = (179, 180, 359, 360, 539, 540)
            assert [pays(CANADA, "YYZ-YVR", event, t, large_carrier=large) for t in delays] == sums

    def test_notice_cause_and_refunds_taken(self):
        gone = {"route": "JFK-YYZ", "event": "cancelled", "late": 600}
        assert [pays(CANADA, **gone, hours=hours) for hours in (336, 337)] == [1000, 0]
        assert [pays(CANADA, **gone, cause=cause) for cause in Cause] == [1000, 0, 0]
        assert pays(CANADA, **gone, travels=False) == 400
        assert pays(CANADA, "YYZ-YVR", "delayed", 179, travels=False) == 0
        assert pays(CANADA, "YYZ-YVR", "denied_boarding", travels=False) == STAFF

    def test_refunds(self):
        assert [refunds(CANADA, "YYZ-YVR", "delayed", t) for t in (179, 180)] == [False, True]
        storm = {"route": "YYZ-YVR", "event": "cancelled", "cause": Cause.EXTRAORDINARY}
        assert [refunds(CANADA, **storm, late=t) for t in (2880, 2881, None)] == [False, True, True]
        assert not refunds(CANADA, **storm, day=date(2022, 9, 7))

    def test_any_one_kind_of_disruption_is_enough_for_a_refund(self):
        assert refunds(CANADA, "YYZ-YVR", "cancelled", 0)
        assert refunds(CANADA, "YYZ-YVR", "delayed", 0, leaves=180)
        assert refunds(CANADA, "YYZ-YVR", "delayed", 180, leaves=0)

    def test_the_refund_in_a_storm_dates_from_the_amendment(self):
        storm = {"route": "YYZ-YVR", "event": "cancelled", "cause": Cause.EXTRAORDINARY}
        assert refunds(CANADA, **storm, day=date(2022, 9, 8))

    def test_denied_boarding_needs_an_arrival_and_always_brings_care(self):
        bumped = ("YYZ-YVR", "denied_boarding")
        assert pays(CANADA, *bumped, None) == pays(CANADA, *bumped, 200, travels=False) == STAFF
        assert feeds(CANADA, *bumped, 0)

    def test_a_downgrade_goes_to_staff_only_for_those_who_fly(self):
        for regime, route in [(CANADA, "YYZ-YVR"), (US, "JFK-LAX")]:
            sums = [pays(regime, route, "downgraded", 0, travels=flies) for flies in (True, False)]
            assert sums == [STAFF, 0]

    def test_care(self):
        late = ("YYZ-YVR", "delayed")
        assert [feeds(CANADA, *late, minutes) for minutes in (119, 120)] == [False, True]
        assert [feeds(CANADA, *late, 120, hours=hours) for hours in (11.9, 12)] == [True, False]
        assert [feeds(CANADA, *late, 120, cause=cause) for cause in Cause] == [True, True, False]


def test_overlapping_laws_give_the_best_sum_and_the_soonest_refund():
    assert pays(None, "CDG-YUL", "delayed", 300) == 600
    assert pays(None, "CDG-YUL", "delayed", 540) == 1000
    refund = regimes.judge(case("CDG-JFK", "cancelled", travels=False))
    assert refund.refund.within.rule == "7 days: EU261, Article 8"
    assert refund.refund_is_automatic


def test_sums_in_different_currencies_are_compared_by_their_worth():
    assert pays(None, "CDG-YUL", "delayed", 400) == 600  # Euros, and not 700 Canadian dollars.
    assert pays(None, "LHR-YYZ", "delayed", 540) == 1000  # Canadian dollars, and not £520.
    assert pays(None, "LHR-YYZ", "delayed", 400) == 520


def test_a_doubt_under_one_law_outranks_a_no_under_another():
    before_the_us_table = case("CDG-JFK", "delayed", 100, travels=False, day=date(2024, 1, 1))
    assert regimes.judge(before_the_us_table).refund.owed is None


def test_an_unknown_carrier_goes_to_staff_exactly_when_it_matters():
    unknown = {"home": None, "large_carrier": None}
    assert pays(EU, "AMS-BCN", "delayed", 200, **unknown) == 250
    assert pays(EU, "JFK-CDG", "delayed", 300, home=None) == STAFF
    assert pays(EU, "JFK-CDG", "delayed", 300, home="FR", large_carrier=None) == 600
    assert pays(CANADA, "YYZ-YVR", "delayed", 200, large_carrier=None) == STAFF
    assert pays(CANADA, "YYZ-YVR", "delayed", 200, home=None, large_carrier=False) == 125
    assert pays(CANADA, "YYZ-YVR", "denied_boarding", 200, **unknown) == 900


def test_an_unknown_cause_is_tried_every_way():
    assert pays(EU, "AMS-BCN", "delayed", 200, cause=None) == STAFF
    assert pays(EU, "AMS-BCN", "delayed", 100, cause=None) == 0


@pytest.mark.parametrize(
    ("regime", "route", "first_day"),
    [
        (US, "JFK-LAX", date(2024, 10, 28)),
        (EU, "AMS-BCN", date(2005, 2, 17)),
        (UK, "LHR-EDI", date(2021, 1, 1)),
        (CANADA, "YYZ-YVR", date(2019, 12, 15)),
    ],
)
def test_each_law_applies_from_its_first_day(regime, route, first_day):
    days = (first_day - timedelta(days=1), first_day)
    assert [refunds(regime, route, "cancelled", day=day) for day in days] == [None, True]


@pytest.mark.parametrize(
    ("regime", "route", "event", "facts", "head", "last_day"),
    [
        (US, "JFK-LAX", "cancelled", {"travels": False}, "refund", date(2027, 2, 18)),
        (
            US,
            "JFK-LAX",
            "cancelled",
            {"travels": False, "credit_card": False},
            "refund",
            date(2027, 2, 28),
        ),
        (US, "JFK-LAX", "denied_boarding", {}, "compensation", date(2027, 2, 9)),
        (EU, "AMS-BCN", "cancelled", {"travels": False}, "refund", date(2027, 2, 15)),
        (EU, "AMS-BCN", "downgraded", {}, "compensation", date(2027, 2, 15)),
        (EU, "AMS-BCN", "cancelled", {}, "compensation", None),
        (EU, "AMS-BCN", "cancelled", {"day": date(2027, 11, 1)}, "compensation", date(2027, 12, 1)),
        (CANADA, "YYZ-YVR", "cancelled", {"travels": False}, "refund", date(2027, 3, 10)),
        (CANADA, "YYZ-YVR", "cancelled", {}, "compensation", date(2027, 3, 10)),
        (CANADA, "YYZ-YVR", "denied_boarding", {}, "compensation", date(2027, 2, 10)),
    ],
)
def test_the_time_to_pay(regime, route, event, facts, head, last_day):
    """From Monday 8 February, unless another day is given. The next Monday is a US holiday."""
    one = case(route, event, 600, **facts)
    within = regimes.judge(one, [regime]).findings[head].within
    assert (within and within.last_day(one.day)) == last_day


def test_a_bed_is_owed_only_with_meals_and_a_night():
    def hotel(late, **facts):
        return regimes.judge(case("AMS-BCN", "delayed", late, **facts), [EU]).hotel.owed

    assert [hotel(600), hotel(600, overnight=True), hotel(60, overnight=True)] == [
        False,
        True,
        False,
    ]


def test_distances_are_along_the_great_circle():
    routes = ("JFK-LHR", "LHR-SYD", "AMS-BCN")
    measured = [europe.kilometres(*map(airport, route.split("-"))) for route in routes]
    assert [round(km) for km in measured] == [5540, 17021, 1241]


def around(*limits):
    return st.sampled_from(sorted({limit + step for limit in limits for step in (-1, 0, 1)}))


SHIFTS = around(-360, -180, -120, -60, 0, 60, 120, 180, 240, 300, 360, 540, 2880)
ROUTES = "JFK-LAX JFK-LHR LHR-JFK AMS-BCN FRA-ATH CDG-JFK JFK-CDG YYZ-YVR CDG-YUL LHR-CDG NRT-SYD"
CASES = st.builds(
    case,
    st.sampled_from(ROUTES.split()),
    st.sampled_from(Event),
    SHIFTS,
    leaves=SHIFTS,
    hours=around(0, 12, 168, 336),
    home=st.sampled_from(["US", "GB", "FR", "CA"]),
    fare=st.integers(1, 2000_00),
    travels=st.booleans(),
    cause=st.sampled_from(Cause),
)
thoroughly = settings(max_examples=200)


def answer(finding):
    return finding.owed, finding.amount


@pytest.mark.slow
@thoroughly
@given(CASES)
def test_an_unknown_cause_goes_to_staff_exactly_when_it_matters(known):
    unknown = regimes.judge(replace(known, cause=None))
    for head in HEADS:
        answers = {
            answer(regimes.judge(replace(known, cause=cause)).findings[head]) for cause in Cause
        }
        expected = answers.pop() if len(answers) == 1 else (None, None)
        assert answer(unknown.findings[head]) == expected


@thoroughly
@given(CASES)
def test_laws_together_give_what_one_of_them_gives(one):
    alone, together = [regimes.judge(one, [regime]) for regime in Regime], regimes.judge(one)
    assert together.compensation in [award.compensation for award in alone]
    assert together.refund.owed == any(award.refund.owed for award in alone)
    assert not (one.travels and together.refund.owed)


@thoroughly
@given(CASES, st.sampled_from([US, EU, UK]))
def test_cause_and_notice_never_remove_a_us_or_european_refund(one, regime):
    excused = replace(one, cause=Cause.EXTRAORDINARY, notice=10**6)
    assert regimes.judge(excused, [regime]).refund == regimes.judge(one, [regime]).refund


@thoroughly
@given(CASES, st.sampled_from(Regime), around(60, 180, 360))
def test_arriving_later_or_hearing_later_never_pays_less(one, regime, more):
    one = replace(one, arrival_shift=abs(one.arrival_shift))
    worse = replace(one, arrival_shift=one.arrival_shift + more, notice=one.notice - more)
    before, after = (regimes.judge(variant, [regime]).compensation for variant in (one, worse))
    if before.owed and after.owed is not None:
        assert after.amount.minor >= before.amount.minor

"""A report about one day's flight leaves the flights of the days beside it alone."""

from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

import pytest

from rebooking import demo
from rebooking.imports import flight_file
from rebooking.models import Flight
from tests.rebooking.imports.files import counts, exported, load, schedule, timetable
from tests.rebooking.imports.test_retimed_flights import book, booked

BLIZZARD = Path(demo.__file__).parent / "data" / "nyc-2013-02-blizzard.csv"


def moment(text):
    return datetime.fromisoformat(f"2027-02-{text.replace('T', ' ')}-05:00")


def fields(report):
    """From "09T09:00 delayed ~09T09:10 @08": departure, status, estimate and original day.

    ">09T12:30" is an estimate of arrival.
    """
    departs, *words = report.split()
    found = {"carrier": "B6", "number": 507, "origin": "EWR", "destination": "FLL"}
    found |= {"departs": moment(departs), "arrives": moment(departs) + timedelta(hours=3)}
    for word in words:
        if word[0] == "~":
            found["estimated_departs"] = moment(word[1:])
        elif word[0] == ">":
            found["estimated_arrives"] = moment(word[1:])
        elif word[0] == "@":
            found["original_date"] = f"2027-02-{word[1:]}"
        else:
            found["status"] = word
    return found


@pytest.fixture(params=["api", "file"])
def send(request, desk):
    """Report a flight, and say whether the desk took it. If not, it must have asked."""
    api = desk.api()

    def by_api(report):
        answer = api.post("/api/v1/flights/", fields(report), "application/json")
        assert answer.status_code < 300 or "ambiguous_flight" in answer.text
        return answer.status_code < 300

    def by_file(report):
        row = fields(report)
        result = load("flights", f"{','.join(row)}\n{','.join(map(str, row.values()))}")
        assert all("Give its original_date" in line for line in result.problems.as_lines())
        return result.saved

    return by_api if request.param == "api" else by_file


def stored():
    return {flight["id"]: flight for flight in Flight.objects.values()}


DAILY = ["08T20:00", "09T20:00"]
OVERNIGHT = "08T20:00 delayed ~09T09:00"

SETTLED = {
    "an estimate becomes the schedule": ([*DAILY, OVERNIGHT], "09T09:00", 8),
    "cancelled at its estimate": ([*DAILY, OVERNIGHT], "09T09:00 cancelled", 8),
    "the same, with no next flight": ([OVERNIGHT], "09T09:00 scheduled", 8),
    "an estimate two days on": (["08T20:00 delayed ~10T09:00", "10T20:00"], "10T09:00", 8),
    "the day's own, beside an estimate": ([*DAILY, OVERNIGHT], "09T20:00 cancelled", 9),
    "the day's own, at an estimate": ([*DAILY, "08T20:00 delayed ~09T20:00"], "09T20:00", 9),
    "the day's own, a little sooner": ([*DAILY, OVERNIGHT], "09T19:40", 9),
    "retimed again": ([*DAILY, "09T09:00 delayed @08"], "09T09:30 cancelled", 8),
    "retimed in steps": (["08T23:30", "09T02:00 delayed", "09T05:00"], "09T07:00", 8),
    "seats after a retiming": (["08T23:30", "09T00:45 delayed"], "09T00:45", 8),
    "a cancelled flight is retimed": (["08T23:30 cancelled"], "09T00:45 cancelled", 8),
    "reinstated at its own time": (["08T23:30", "09T00:45 cancelled"], "09T00:45 scheduled", 8),
    "the day's own, beside its twin": ([*DAILY, "09T20:00 delayed @08"], "09T20:00 scheduled", 9),
    "a plain change of timetable": (DAILY, "09T09:00 scheduled", 9),
    "evening, then morning": (["08T21:00"], "09T07:00 scheduled", 9),
    "morning, then the evening before": (["09T07:00"], "08T21:00 scheduled", 8),
    "the morning after a short delay": (["08T21:00 delayed ~08T21:40"], "09T07:00", 9),
    "the morning after a cancellation": (["08T21:00 cancelled"], "09T07:00 scheduled", 9),
    "the morning's is cancelled": (["08T21:00"], "09T07:00 cancelled", 9),
    "the morning's has an estimate": (["08T21:00"], "09T07:00 delayed ~09T07:40", 9),
    "it only arrives late": (["08T06:47"], "09T06:45 delayed ~09T06:45 >09T10:30", 9),
    "delayed, at the usual time": (["08T10:00"], "09T09:55 delayed", 9),
    "the usual time, after a long delay": (["08T10:00 delayed ~09T08:00"], "09T10:00", 9),
    "the usual time, after a retiming": (["08T05:00", "09T03:00 delayed @08"], "09T05:00", 9),
    "dated, near the day's own": (["09T09:00 delayed ~09T09:30 @09"], "09T06:00 delayed @08", 8),
    "dated, at the day's own time": (["09T09:00 delayed"], "09T09:00 delayed @08", 8),
}


@pytest.mark.parametrize("case", SETTLED)
def test_a_report_touches_only_the_flight_that_it_means(send, case):
    known, report, day = SETTLED[case]
    assert all(map(send, known))
    others = {pk: flight for pk, flight in stored().items() if flight["date"].day != day}
    assert send(report)
    meant = Flight.objects.get(date__day=day)
    assert meant.departs == fields(report)["departs"]
    assert {pk: flight for pk, flight in stored().items() if pk != meant.pk} == others
    assert send(report), "It can be sent again."
    assert len(stored()) == len(others) + 1


DOUBTFUL = {
    "delayed to before the day's own": (DAILY, "09T09:00 delayed ~09T09:10"),
    "cancelled before the day's own": (DAILY, "09T09:00 cancelled"),
    "sooner, while yesterday's is late": ([*DAILY, "08T20:00 delayed ~08T23:00"], "09T09:00"),
    "hours from an estimate": ([OVERNIGHT], "09T12:00"),
    "between an estimate and the day's own": ([*DAILY, "08T20:00 delayed ~09T17:00"], "09T17:30"),
    "after a delay with no estimate": (["08T22:00 delayed"], "09T07:00"),
    "retimed by a day": (["08T10:00", "09T10:00 delayed @08"], "09T10:00 scheduled"),
    "retimed by a day, at dawn": (["08T05:00", "09T05:00 @08"], "09T05:00"),
    "first heard of a day late": (["09T05:00 delayed @08"], "09T05:00 scheduled"),
    "expected a day late": (["08T05:00 delayed ~09T05:00"], "09T05:00 scheduled"),
    "two at one time": ([*DAILY, "09T20:00 delayed @08"], "09T20:00 cancelled"),
    "soon after a cancelled one": (["08T23:30 cancelled"], "09T05:15 scheduled"),
    "the same, with no status": (["08T23:30 cancelled"], "09T05:15"),
    "delayed to before tomorrow's": (["08T01:00", "09T01:00"], "08T21:00 delayed"),
}


@pytest.mark.parametrize("case", DOUBTFUL)
@pytest.mark.parametrize("day", [8, 9])
def test_real_doubt_changes_nothing_until_a_date_settles_it(send, case, day):
    known, report = DOUBTFUL[case]
    assert all(map(send, known))
    before = stored()
    assert not send(report)
    assert stored() == before

    assert send(f"{report} @{day:02}")
    assert Flight.objects.get(date__day=day).departs == fields(report)["departs"]
    now = stored()
    assert all(now[pk] == flight for pk, flight in before.items() if flight["date"].day != day)


def test_a_cancellation_at_the_estimate_reaches_the_delayed_party(send):
    assert all(map(send, DAILY))
    book(MONDAY="08", TUESDAY="09")
    assert send(OVERNIGHT)
    assert send("09T09:00 cancelled")
    assert Flight.objects.get(status="cancelled").date.day == 8
    assert (booked("MONDAY"), booked("TUESDAY")) == ("09 09:00", "09 20:00")


def test_an_old_row_left_in_does_not_hand_its_estimate_to_the_days_own(send):
    assert all(map(send, [*DAILY, OVERNIGHT]))
    [problem] = load("flights", schedule("08 20:00 delayed", "09 09:00")).problems.as_lines()
    assert "could be another day's flight" in problem


def test_two_days_flights_at_one_time_are_exported_and_imported_as_two(desk):
    load("flights", schedule("08 10:00", "09 10:00"))
    load("flights", schedule("09 10:00 delayed 08", "09 10:00 cancelled 09"))
    text = exported("flights")
    assert counts(load("flights", text)) == (0, 0, 2)
    Flight.objects.all().delete()
    assert counts(load("flights", text)) == (2, 0, 0)
    assert timetable() == [(8, "09 10:00"), (9, "09 10:00")]


def test_on_time_data_never_retimes_another_days_flight(desk):
    header = "FL_DATE,OP_CARRIER,FL_NUM,ORIGIN,DEST,CRS_DEP_TIME,CRS_ARR_TIME,DEP_DELAY"
    for day, clocks in (("08", "2355,0250"), ("09", "0005,0300")):
        sheet = f"{header}\n2027-02-{day},B6,507,EWR,FLL,{clocks},0"
        assert counts(load("flights", sheet)) == (1, 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("has_outcomes", [False, True])
def test_a_real_timetable_goes_in_day_by_day(desk, has_outcomes):
    columns = ["carrier", "number", "origin", "destination", "departs", "arrives"]
    columns += ["status", "estimated_departs", "estimated_arrives"] if has_outcomes else []
    with BLIZZARD.open("rb") as content:
        real = sorted(flight_file.read(content), key=lambda flight: flight.identity[-1])
    for _, flights in groupby(real, key=lambda flight: flight.identity[-1]):
        rows = [",".join(str(getattr(it, name) or "") for name in columns) for it in flights]
        assert counts(load("flights", "\n".join([",".join(columns), *rows]))) == (len(rows), 0, 0)

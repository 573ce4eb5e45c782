"""A flight that is retimed across midnight stays one flight, and its neighbours stay theirs."""

import pytest
from django.core.management import CommandError, call_command
from django.db import transaction

from rebooking.imports import uploads
from rebooking.models import Booking, Flight
from rebooking.models.imports import Upload
from tests.rebooking.imports.files import counts, exported, load, schedule, timetable

MONDAY, TUESDAY = "08 23:30", "09 23:30"


def bookings(*rows):
    """Rows on B6 507, each with a reference, a day of February, and any time and state."""
    header = "locator,first_name,last_name,email,carrier,number,origin,fare,currency"
    lines = [f"{header},date,departs,segment_state"]
    lines += (
        f"{locator},Ada,Okafor,ada@example.com,B6,507,EWR,100.00,USD,2027-02-{rest}"
        for locator, rest in (row.split(",", 1) for row in rows)
    )
    return load("bookings", "\n".join(lines))


def book(**days):
    return bookings(*(f"{locator},{day},," for locator, day in days.items()))


def booked(locator):
    [segment] = Booking.objects.get(locator=locator).current_segments()
    return f"{segment.flight.local_departs:%d %H:%M}"


@pytest.mark.parametrize(
    ("known", "reported", "expected"),
    [
        ([MONDAY], ["09 00:45 delayed"], [(8, "09 00:45")]),
        ([MONDAY], ["09 00:45"], [(8, "09 00:45")]),
        ([MONDAY, TUESDAY], ["09 00:45 delayed"], [(8, "09 00:45"), (9, TUESDAY)]),
        ([MONDAY, TUESDAY], ["09 00:45 delayed", TUESDAY], [(8, "09 00:45"), (9, TUESDAY)]),
        ([MONDAY], [TUESDAY, "09 00:45 delayed"], [(8, "09 00:45"), (9, TUESDAY)]),
        ([MONDAY, TUESDAY], ["09 00:45", "10 00:45"], [(8, "09 00:45"), (9, "10 00:45")]),
        (["09 00:15"], ["08 23:50"], [(9, "08 23:50")]),
        (["08 00:15", "09 00:15"], ["08 23:50"], [(8, "08 00:15"), (9, "08 23:50")]),
        ([MONDAY], [TUESDAY], [(8, MONDAY), (9, TUESDAY)]),
        ([MONDAY], ["09 22:45"], [(8, MONDAY), (9, "09 22:45")]),
        (["08 07:00", "09 07:00"], ["08 21:00 delayed"], [(8, "08 21:00"), (9, "09 07:00")]),
        (["08 21:00"], ["08 21:00", "09 07:00"], [(8, "08 21:00"), (9, "09 07:00")]),
    ],
)
def test_a_row_finds_its_flight(desk, known, reported, expected):
    load("flights", schedule(*known))
    ids = list(Flight.objects.order_by("departs").values_list("pk", flat=True))
    counts(load("flights", schedule(*reported)))
    assert timetable() == expected
    assert [flight.pk for flight in Flight.objects.order_by("departs")][: len(ids)] == ids
    assert counts(load("flights", schedule(*reported))) == (0, 0, len(reported))


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([MONDAY, "09 00:45", TUESDAY], [(8, "09 00:45"), (9, TUESDAY)]),
        ([MONDAY, "09 00:45", TUESDAY, "09 02:00"], [(8, "09 02:00"), (9, TUESDAY)]),
        ([MONDAY, "09 00:45", MONDAY], [(8, MONDAY)]),
        (["09 00:15", "08 23:50", "09 23:50"], [(9, "08 23:50"), (9, "09 23:50")]),
        (["09 00:45 delayed 08", "09 01:15 delayed 08", TUESDAY], [(8, "09 01:15"), (9, TUESDAY)]),
        ([MONDAY, TUESDAY, f"{TUESDAY} delayed 08"], [(8, TUESDAY), (9, TUESDAY)]),
    ],
)
def test_later_news_finds_it_too(desk, steps, expected):
    for step in steps:
        counts(load("flights", schedule(step)))
    assert timetable() == expected


UNCLEAR = {
    "delayed overnight": (["08 22:00"], ["09 07:00 delayed"]),
    "between two days' flights": (["08 22:00", "09 22:00"], ["09 07:00 cancelled"]),
    "delayed to before the next day's": (["08 10:00", "09 10:00"], ["09 07:00 delayed"]),
    "nearly as close to the day's own": (["08 22:00", "09 09:00"], ["09 02:00"]),
    "yesterday's is unknown": ([TUESDAY], ["09 00:45 delayed"]),
    "first heard of when late": (["09 00:45 delayed"], [TUESDAY]),
    "the old row was left in": ([MONDAY], [MONDAY, "09 00:45 delayed"]),
    "both rows are new": ([], [MONDAY, "09 00:45 delayed"]),
    "twice in a day": (["08 07:00"], ["08 07:00", "08 21:00"]),
    "near one that is very late": (["09 20:00 delayed 08"], [TUESDAY]),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", UNCLEAR)
def test_a_command_refuses_what_could_be_either_flight(desk, tmp_path, case):
    known, reported = UNCLEAR[case]
    load("flights", schedule(*known))
    before = timetable()
    (path := tmp_path / "flights.csv").write_text(schedule(*reported))
    with pytest.raises(CommandError, match=r"Line \d: B6 507 from EWR .* original_date: 2027-"):
        call_command("import_flights", path)
    assert timetable() == before


def test_one_that_goes_elsewhere_is_asked_about_only_if_it_is_near(desk):
    load("flights", schedule(MONDAY))
    assert "another day's" in load("flights", schedule("09 00:45", to="MCO")).problems.as_lines()[0]
    assert counts(load("flights", schedule("09 07:00 delayed", to="MCO"))) == (1, 0, 0)


def test_on_time_data_may_bring_a_number_back_the_next_morning(desk):
    header = "FL_DATE,OP_CARRIER,FL_NUM,ORIGIN,DEST,CRS_DEP_TIME,CRS_ARR_TIME,DEP_DELAY"
    for day, clocks in (("08", "2100,2350"), ("09", "0700,0950")):
        sheet = f"{header}\n2027-02-{day},B6,507,EWR,FLL,{clocks},0"
        assert counts(load("flights", sheet)) == (1, 0, 0)


def test_an_unclear_row_is_skipped_on_request(desk):
    load("flights", schedule("08 22:00"))
    report = load("flights", schedule("09 07:00 delayed", "12 07:00"), skip_bad_rows=True)
    assert (counts(report), report.skipped.count) == ((1, 0, 0), 1)


def test_an_original_date_far_from_the_departure_is_refused(desk):
    assert (
        "within 7 days" in load("flights", schedule("20 07:00 delayed 08")).problems.as_lines()[0]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "expected"),
    [("08", [(8, "09 07:00")]), ("09", [(8, "08 22:00"), (9, "09 07:00")])],
)
def test_the_preview_asks_and_takes_the_answer(desk, answer, expected):
    load("flights", schedule("08 22:00"))
    content = schedule("09 07:00 delayed").encode()
    upload = uploads.receive("flights", "f.csv", content, actor=desk.lead)
    lead, page = desk.browser(desk.lead), upload.get_absolute_url()

    def post(**fields):
        lead.post(page, fields)
        uploads.process(upload.pk)
        return lead.get(page).text

    uploads.process(upload.pk)
    asked = post(seen=1)
    assert "Which flight is meant?" in asked
    assert f'name="line-2" value="2027-02-{answer}"' in asked
    assert timetable() == [(8, "08 22:00")]

    answered = {"line-2": f"2027-02-{answer}"}
    assert f'name="line-2" value="2027-02-{answer}"' in post(**answered)
    post(**answered, seen=2)
    assert (Upload.objects.get().state, timetable()) == ("imported", expected)


def report_by_api(desk, departs, **fields):
    body = {"carrier": "B6", "number": 507, "origin": "EWR", "destination": "FLL", **fields}
    body |= {"departs": f"2027-02-{departs}:00-05:00", "arrives": "2027-02-09T11:00:00-05:00"}
    return desk.api().post("/api/v1/flights/", body, "application/json")


def test_the_api_retimes_the_flight_with_its_passengers_and_its_seats(desk):
    load("flights", schedule(MONDAY, TUESDAY))
    book(MONDAY="08")
    answer = report_by_api(desk, "09T00:45", status="delayed")
    assert (answer.status_code, answer.json()["seats_free"]) == (200, 9)
    assert (booked("MONDAY"), timetable()) == ("09 00:45", [(8, "09 00:45"), (9, TUESDAY)])


def test_the_api_refuses_what_could_be_either_flight(desk):
    load("flights", schedule("08 22:00"))
    answer = report_by_api(desk, "09T07:00", status="delayed")
    assert (answer.status_code, "ambiguous_flight" in answer.text) == (409, True)
    assert timetable() == [(8, "08 22:00")]

    answer = report_by_api(desk, "09T07:00", original_date="2027-02-08")
    assert (answer.json()["original_date"], timetable()) == ("2027-02-08", [(8, "09 07:00")])


def test_a_booking_finds_a_retimed_flight_by_either_day(desk):
    load("flights", schedule(MONDAY))
    load("flights", schedule("09 00:45 delayed"))
    assert counts(book(OLDDAY="08", NEWDAY="09")) == (2, 0, 0)
    assert (booked("OLDDAY"), booked("NEWDAY"), Flight.objects.count()) == (*["09 00:45"] * 2, 1)


@pytest.fixture
def two_on_tuesday(desk):
    load("flights", schedule(MONDAY, TUESDAY))
    book(MONDAY="08", TUESDAY="09")
    load("flights", schedule("09 00:45 delayed"))


@pytest.mark.parametrize("day", ["08", "09"])
def test_a_booking_stays_on_its_flight_when_two_leave_on_one_day(two_on_tuesday, day):
    assert counts(book(MONDAY=day, TUESDAY="09")) == (0, 0, 2)
    assert (booked("MONDAY"), booked("TUESDAY")) == ("09 00:45", TUESDAY)


def test_a_new_booking_gets_the_days_own_flight_unless_it_gives_a_time(two_on_tuesday):
    report = bookings("PLAIN,09,,", "TIMED,09,2027-02-09 00:45,")
    assert (booked("PLAIN"), booked("TIMED")) == (TUESDAY, "09 00:45")
    assert report.notes[0].startswith("1 row: two flights of that number")
    assert "Line 2: departs: “soon”" in bookings("VAGUE,09,soon,").problems.as_lines()[0]


def test_a_party_can_be_moved_from_the_late_flight_to_the_next_days(two_on_tuesday):
    assert counts(bookings("MONDAY,08,,moved", "MONDAY,09,,")) == (0, 1, 0)
    assert booked("MONDAY") == TUESDAY


def test_a_flight_named_by_both_its_days_is_not_booked_twice(desk):
    load("flights", schedule("09 00:45 delayed 08"))
    assert "twice" in bookings("DOUBLE,08,,", "DOUBLE,09,,").problems.as_lines()[0]


def test_exports_keep_retimed_flights_apart_in_an_empty_desk(desk):
    with transaction.atomic():
        load("flights", schedule(MONDAY, TUESDAY, "10 23:30"))
        book(MONDAY="08", TUESDAY="09", THIRD="10")
        load("flights", schedule("09 00:45", "10 00:45"))
        files = {kind: exported(kind) for kind in ("flights", "bookings")}
        assert [counts(load(*file)) for file in files.items()] == [(0, 0, 3)] * 2
        transaction.set_rollback(True)

    assert [counts(load(*file)) for file in files.items()] == [(3, 0, 0)] * 2
    assert files == {kind: exported(kind) for kind in files}
    assert list(map(booked, ("MONDAY", "TUESDAY", "THIRD"))) == ["09 00:45", "10 00:45", "10 23:30"]

"""Reading when a passenger wants to travel."""

from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.language.windows import (
    Doubt,
    TimePreference,
    find_doubt,
    read_ruled_out,
    read_time_preference,
)


def february(moment):
    """Read "9 15:30" as a time on 9 February 2013, a Saturday."""
    if moment is None:
        return None
    day, _, clock = moment.partition(" ")
    return datetime.fromisoformat(f"2013-02-{day:0>2} {clock or '00:00'}")


NOW = february("7 10:00")  # Thursday
BOOKED = february("8 18:00")  # Friday


def read(text, now=NOW, booked=BOOKED):
    return read_time_preference(text, now=now, booked=booked)


def preference(after=None, before=None, arrive_by=None):
    return TimePreference(february(after), february(before), february(arrive_by))


@pytest.mark.parametrize(
    ("text", "after", "before"),
    [
        ("today please", "7", "8"),
        ("tmrw", "8", "9"),
        ("the day after tomorrow", "9", "10"),
        ("Sunday", "10", "11"),
        ("can I go on Sat?", "9", "10"),
        ("next Thursday", "14", "15"),
        ("Feb 10", "10", "11"),
        ("Feb. 10th, 2013", "10", "11"),
        ("10 February", "10", "11"),
        ("the 10th", "10", "11"),
        ("Monday the 18th", "18", "19"),
        ("2013-02-12", "12", "13"),
        ("2/12", "12", "13"),
        ("13/2", "13", "14"),
        ("this weekend", "9", "11"),
        ("Saturday or Sunday", "9", "11"),
        ("between Saturday and Monday", "9", "12"),
        ("the 9th or 10th", "9", "11"),
        ("Feb 9-11", "9", "12"),
        ("9 to 11 February", "9", "12"),
        ("on 2.13", "13", "14"),
        ("the next day", "9", "10"),
        ("two days later", "10", "11"),
        ("any time after Saturday", "10", None),
        ("Sunday or later", "10", None),
        ("I have to leave before Sunday", None, "10"),
    ],
)
def test_days(text, after, before):
    assert read(text) == preference(after, before)


@pytest.mark.parametrize(
    ("text", "after", "before"),
    [
        ("tonight", "7 18:00", "8 03:00"),
        ("this afternoon", "7 12:00", "7 18:00"),
        ("tomorrow morning", "8 04:00", "8 12:00"),
        ("tomorrow AM", "8 04:00", "8 12:00"),
        ("first thing Sunday", "10 04:00", "10 09:00"),
        ("my flight was cancelled, can you get me out the next morning?", "9 04:00", "9 12:00"),
        ("after 3pm", "8 15:00", "9"),
        ("Sunday, after 3 p.m.", "10 15:00", "11"),
        ("before noon on Saturday", "9", "9 12:00"),
        ("between 2 and 5", "8 14:00", "8 17:00"),
        ("between 7 and 9pm", "8 19:00", "8 21:00"),
        ("Sunday 6-9am", "10 06:00", "10 09:00"),
        ("from 2pm to 5pm", "8 14:00", "8 17:00"),
        ("switch me from 2pm to 5pm", "8 16:00", "8 18:00"),
        ("in the next 3 hours", "7 10:00", "7 13:00"),
        ("after six pm", "8 18:00", "9"),
        ("around 9", "8 08:00", "8 10:00"),
        ("around 9 in the evening", "8 20:00", "8 22:00"),
        ("before 00:00 on Sunday", "10", "11"),
        ("tonight around 12:30am", "7 23:30", "8 01:30"),
        ("15:30", "8 14:30", "8 16:30"),
        ("today after 8", "7 20:00", "8"),
        ("Sunday morning after 9", "10 09:00", "10 12:00"),
        ("tonight or tomorrow morning", "7 18:00", "8 12:00"),
        ("Sunday morning or afternoon", "10 04:00", "10 18:00"),
        ("I can't leave before 3pm", "8 15:00", "9"),
        ("I don't want to fly before 9am on Sunday", "10 09:00", "11"),
        ("leaving no later than 11am", "8", "8 11:00"),
        ("I want to leave before noon", "8", "8 12:00"),
        ("I'm in a meeting until 4", "8 16:00", "9"),
    ],
)
def test_times_of_day(text, after, before):
    assert read(text) == preference(after, before)


@pytest.mark.parametrize(
    ("text", "after", "before"),
    [
        ("as soon as possible", "7 10:00", None),
        ("anything earlier?", "7 10:00", "8 18:00"),
        ("a later flight", "8 18:00", None),
        ("later tomorrow", "8 18:00", "9"),
        ("the first flight on Sunday", "10", "11"),
    ],
)
def test_preferences_relative_to_the_booking(text, after, before):
    assert read(text) == preference(after, before)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I need to be there by 6pm", preference(arrive_by="8 18:00")),
        ("must arrive by Saturday noon", preference(arrive_by="9 12:00")),
        ("get me to Boston by Sunday", preference(arrive_by="11")),
        ("get me to Boston before Sunday", preference(arrive_by="10")),
        ("I have to be in Denver by 9 tomorrow morning", preference(arrive_by="8 09:00")),
        ("I have an interview at 2pm on Monday", preference(arrive_by="11 14:00")),
        ("I can't be late, I must make my 3pm appointment", preference(arrive_by="8 15:00")),
        ("leave after 2 and land by 8pm on Sunday", preference("10 14:00", "11", "10 20:00")),
        ("leave after 10pm, arrive by 7am", preference("8 22:00", "9", "9 07:00")),
        ("get to Tampa tonight", preference("7 10:00", arrive_by="8 03:00")),
        ("I'd like to get out before Sunday", preference(before="10")),
        ("I need to leave by 5pm", preference("8", "8 17:00")),
    ],
)
def test_arriving_is_told_from_leaving(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "my 6pm flight tomorrow was cancelled, get me out on Sunday",
        "6pm flight tomorrow cancelled need to fly sunday",
        "move my 6pm flight tomorrow to Sunday",
        "change my flight from Friday to Sunday",
        "rebook my cancelled flight for Sunday",
        "My flight is tomorrow at 6pm. Can I go Sunday?",
        "I'm on the 6pm tomorrow and would like Sunday",
        "can't do Saturday, Sunday is fine",
        "Saturday doesn't work but Sunday does",
        "Sunday instead of Saturday",
        "Sunday, not Monday",
        "I don't want to fly Saturday. Sunday please",
        "You rebooked me for Tuesday! I need Sunday",
        "My flight, tomorrow at 6pm, was cancelled. Sunday please",
        "rebook me for Sunday my flight tomorrow is cancelled",
        "Friday and Saturday are no good, Sunday?",
        "Sunday no layovers",
        "is there a seat on Sunday or not?",
        "Good morning, Sunday please",
        "no refund just get me out Sunday",
    ],
)
def test_the_preference_is_told_from_other_times(text):
    assert read(text) == preference("10", "11")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Please rebook me.",
        "My flight tomorrow was cancelled",
        "Tomorrow's flight got canceled",
        "can't do Saturday",
        "any day but Monday",
        "put me on flight 1530",
        "I paid $10.30 and about 12 dollars more",
        "after 3 hours on hold I give up",
        "we sat on the tarmac",
        "I'll take the 2nd one",
        "I need a room for the night",
        "February 30",
        "Feb 5",
        "at 25:99",
        "5/6",
    ],
)
def test_no_preference(text):
    assert read(text) is None


@pytest.mark.parametrize(
    ("text", "windows"),
    [
        ("I can't do tomorrow", [("8", "9")]),
        ("I don't want to fly Saturday or Monday", [("9", "10"), ("11", "12")]),
        ("Sunday morning doesn't work", [("10 04:00", "10 12:00")]),
        ("I can't get through today", []),
        ("there are no flights tomorrow", []),
        ("I can't leave before Sunday", []),
    ],
)
def test_times_that_are_ruled_out(text, windows):
    expected = [tuple(map(february, window)) for window in windows]
    assert read_ruled_out(text, now=NOW, booked=BOOKED) == expected


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("around 9", Doubt.AM_OR_PM),
        ("between 7 and 9", Doubt.AM_OR_PM),
        ("5/6", Doubt.UNREADABLE),
        ("February 30", Doubt.UNREADABLE),
        ("Sunday at half past six", Doubt.UNREADABLE),
        ("the end of the month", Doubt.UNREADABLE),
        ("today before 8am", Doubt.GONE_BY),
        ("around 9 in the evening", None),
        ("today after 8", None),
        ("between 2 and 5", None),
        ("my 7:05 flight on Feb 5 was cancelled", None),
        ("I called last night. Please rebook me", None),
    ],
)
def test_a_time_that_would_be_a_guess_is_in_doubt(text, doubt):
    assert find_doubt(text, now=NOW, booked=BOOKED) is doubt


def test_an_ambiguous_date_is_read_only_when_one_reading_is_near():
    assert read("3/4").leave_after == datetime.fromisoformat("2013-03-04")
    assert read("3/4", now=datetime.fromisoformat("2013-03-04 08:00")) is None


def test_the_next_morning_moves_on_once_it_has_gone_by():
    assert read("the next morning", now=february("9 06:00")) == preference("9 04:00", "9 12:00")
    assert read("the next morning", now=february("11 15:00")) == preference("12 04:00", "12 12:00")


def test_a_named_time_that_has_gone_by_is_no_preference():
    assert read("this morning", now=february("7 15:00")) is None


def test_earlier_than_a_flight_that_has_gone_means_as_soon_as_possible():
    assert read("something earlier", now=february("9 08:00")) == preference("9 08:00")


def test_a_date_in_january_is_next_years():
    december = datetime.fromisoformat("2012-12-30 09:00")
    found = read("Jan 2", now=december, booked=december)
    assert found.leave_after == datetime.fromisoformat("2013-01-02")


VOCABULARY = (
    "after|before|by|between|and|or|not|until|to|from|my|flight|the|next|arrive|leave|later|earlier"
    "|asap|tonight|tomorrow|Sunday|this weekend|morning|night|noon|midnight|Feb|31st|3/4|0|9|12|24"
    "|99|am|pm|7:05|-|,|@|@7|٣"
)
WORDS = VOCABULARY.split("|")


@pytest.mark.slow
@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.text(max_size=2000) | st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join))
def test_any_text_gives_nothing_or_a_preference_that_can_still_be_met(text):
    found = read(text)
    if found is not None:
        assert found != preference()
        assert all(end > NOW for end in (found.leave_before, found.arrive_by) if end)
        if found.leave_after and found.leave_before:
            assert found.leave_after < found.leave_before

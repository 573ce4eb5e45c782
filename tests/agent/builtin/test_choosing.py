"""From wishes to flights, with each message's labels given in place of the classifier's.

It is Thursday 7 February 2013 at 10:00, and their flight from Newark on Friday at 08:00 is
cancelled. Every flight takes three hours.
"""

from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.builtin import choosing, wishes
from agent.builtin.limits import Topic
from agent.builtin.memory import Memory
from agent.builtin.timing import UnreadableDate
from agent.language import places, times
from agent.language.reading import Intent, Label, Reading, Role
from training import dataset

NOW = datetime.fromisoformat("2013-02-07 10:00")
JOURNEY = {
    "from": "EWR",
    "to": "FLL",
    "near_from": ["JFK", "LGA"],
    "near_to": ["MIA"],
    "was_to_depart": "2013-02-08T08:00",
}
BOOKING = {"now": NOW.isoformat(), "flights": [JOURNEY], "connections": []}
TIMETABLE = [
    *("Thu 21:00", "Fri 09:30", "Fri 14:00", "Fri 19:00", "Fri 12:30 JFK-FLL"),
    *("Fri 15:30 EWR-MIA", "Fri 21:30", "Sat 07:00", "Sat 16:00", "Sun 10:00", "Tue 08:15"),
]
"""In the order that a search ranks them. Their numbers run from 201."""
DAYS = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue"]


def flight(number, name):
    day, clock, route = [*name.split(), "EWR-FLL"][:3]
    departs = datetime.fromisoformat(f"2013-02-{7 + DAYS.index(day):02} {clock}")
    return {
        "flight_id": number,
        "flight": f"B6 {number}",
        "from": route[:3],
        "to": route[4:],
        "departs": departs.isoformat(),
        "arrives": (departs + timedelta(hours=3)).isoformat(),
    }


FLIGHTS = [flight(number, name) for number, name in enumerate(TIMETABLE, start=201)]


def search(*, limit, leave_after="", leave_before="9", arrive_by="9", latest_first=False, **rest):
    found = [
        trip
        for trip in FLIGHTS
        if leave_after <= trip["departs"] <= leave_before
        and trip["arrives"] <= arrive_by
        and rest.get("origin", trip["from"]) == trip["from"]
        and rest.get("destination", trip["to"]) == trip["to"]
        and rest.get("flight_number", trip["flight_id"]) == trip["flight_id"]
    ]
    if latest_first:
        found.sort(key=lambda trip: trip["departs"], reverse=True)
    return {"flights": found[:limit], "nearest": [] if found else FLIGHTS}


def labelled(line):
    example = dataset.parse(line if " | " in line else f"flights | {line}")
    chances = {label: float(label in example.labels) for label in Label}
    found = [*times.find(example.text), *places.find(example.text, ["EWR", "JFK", "FLL", "MIA"])]
    mentions = []
    for mention in sorted(found, key=lambda mention: mention.start):
        roles = (role for start, end, role in example.marks if mention.overlaps(start, end))
        role = next(roles, Role.NONE)
        mentions.append(replace(mention, role=role, possible_role=role))
    return Reading(example.text, chances, Intent.REBOOK, 1), mentions


def converse(*lines):
    """Answer each line in turn, and return the last choice."""
    memory = Memory()
    for line in lines:
        wanted = wishes.read([labelled(line)], BOOKING, JOURNEY, memory)
        choice = choosing.choose(wanted, JOURNEY, NOW, search)
        in_focus = choice.trips[0] if wanted.is_for_one_trip else None
        stored = Memory(limits=choice.limits, listed=choice.trips, in_focus=in_focus)
        memory = Memory.model_validate_json(stored.model_dump_json())
    return choice


def shown(*lines):
    return ", ".join(TIMETABLE[trip.ids[0] - 201] for trip in converse(*lines).trips)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rebook me, my 8am tomorrow is off", "Fri 09:30, Fri 14:00, Fri 19:00"),
        ("flights soonest | asap", "Thu 21:00, Fri 09:30, Fri 14:00"),
        ("[at:tonight]", "Thu 21:00"),
        ("[at:saturday]", "Sat 07:00, Sat 16:00"),
        ("[at:the day after tomorrow]", "Sat 07:00, Sat 16:00"),
        ("[at:the next morning]", "Sat 07:00"),
        ("[at:this weekend]", "Sat 07:00, Sat 16:00, Sun 10:00"),
        ("[at:Feb. 10th, 2013]", "Sun 10:00"),
        ("[at:12 February]", "Tue 08:15"),
        ("[at:2/12]", "Tue 08:15"),
        ("[at:2013-02-10]", "Sun 10:00"),
        ("the [at:10th]", "Sun 10:00"),
        ("[at:Sunday] or [at:Tuesday]", "Sun 10:00, Tue 08:15"),
        ("[at:tonight] or [at:Saturday] [at:morning]", "Thu 21:00, Sat 07:00"),
        ("[at:Saturday] [at:morning] or [at:afternoon]", "Sat 07:00, Sat 16:00"),
        ("any time after [past:Saturday]", "Sun 10:00, Tue 08:15"),
        ("from [after:Saturday] on", "Sat 07:00, Sat 16:00, Sun 10:00"),
        ("nothing before [after:Saturday]", "Sat 07:00, Sat 16:00, Sun 10:00"),
        ("nothing after [before:Friday]", "Thu 21:00, Fri 09:30, Fri 14:00"),
        (
            "[at:Friday], not before [after:the afternoon]",
            "Fri 14:00, Fri 19:00, Fri 12:30 JFK-FLL",
        ),
        ("[at:2mrw] after [after:work]", "Fri 19:00, Fri 21:30"),
        ("[at:Saturday] before [before:work]", "Sat 07:00"),
        ("out before [before:Friday]", "Thu 21:00"),
        ("not until [after:Saturday] [after:noon]", "Sat 16:00, Sun 10:00, Tue 08:15"),
        ("[at:Friday] after [after:5]", "Fri 19:00, Fri 21:30"),
        ("[at:Friday] between [after:7] and [before:9pm]", "Fri 19:00"),
        ("[at:Friday] [at:evening] after [after:8]", "Fri 21:30"),
        ("before [before:noon] on [at:Saturday]", "Sat 07:00"),
        ("the [at:9:30]", "Fri 09:30"),
        ("the [at:9:30] in the [at:evening]", "Fri 21:30"),
        ("the [at:930pm]", "Fri 21:30"),
        ("the [at:7] on [at:Friday]", "Fri 19:00"),
        ("around [at:half past six] [at:Saturday]", "Sat 07:00"),
        ("flight [at:210]", "Sun 10:00"),
        ("I saw [at:B6209]", "Sat 16:00"),
        ("land by [by:1pm]", "Thu 21:00, Fri 09:30"),
        ("be there before [by:Friday]", "Thu 21:00"),
        ("getting in between [by:4] and [by:6pm]", "Fri 14:00"),
        ("the one that lands at [arrive:10pm]", "Fri 19:00"),
        ("[at:Saturday] between [before:11h] and [before:17h]", "Sat 16:00"),
        ("[at:same time] on [at:Saturday]", "Sat 07:00"),
        ("get me in on [arrive:Sunday]", "Sun 10:00"),
        ("[at:Saturday], landing by [by:11]", "Sat 07:00"),
        ("leave [at:tonight] and land by [by:7am]", "Thu 21:00"),
        ("flights latest | the latest that lands by [by:six]", "Fri 14:00, Fri 09:30, Thu 21:00"),
        ("flights latest | the last flight", "Fri 21:30, Fri 19:00, Fri 14:00"),
        ("not [not:Friday]", "Sat 07:00, Sat 16:00, Sun 10:00"),
        ("not [not:Friday] or [not:Saturday]", "Sun 10:00, Tue 08:15"),
        ("[at:Saturday], later than the [after:7am]", "Sat 16:00"),
        ("not [not:Friday] [not:morning]", "Fri 14:00, Fri 19:00, Fri 12:30 JFK-FLL"),
        ("[at:Saturday], not [not:Friday] and not [not:morning]", "Sat 16:00"),
        ("[at:Saturday], but no [not:early] start", "Sat 16:00"),
        ("out of [from:Kennedy]", "Fri 12:30 JFK-FLL"),
        ("into [to:miami]", "Fri 15:30 EWR-MIA"),
        ("[at:Friday] [at:afternoon], no [not:JFK] or [not:Miami]", "Fri 14:00"),
        ("flights same_airports | [at:Friday] [at:afternoon], same airports", "Fri 14:00"),
        (
            "flights later | the [not:9:30am] is too early",
            "Fri 14:00, Fri 19:00, Fri 12:30 JFK-FLL",
        ),
    ],
)
def test_a_message_gets_the_flights_that_it_asks_for(line, expected):
    assert shown(line) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["[at:Saturday]", "[at:afternoon]"], "Sat 16:00"),
        (["[at:Friday] [at:morning]", "make it [at:Saturday]"], "Sat 07:00"),
        (["[at:Friday] [at:evening]", "make it [at:Sunday]"], "Sun 10:00"),
        (["[at:Sunday]", "[at:the day before]", "land by [by:noon]"], "Sat 07:00"),
        (["by [by:Friday] [by:noon]", "[at:Sunday] then"], "Sun 10:00"),
        (["not [not:Friday]", "[at:evening] or [at:afternoon]"], "Sat 16:00"),
        (["not [not:Friday]", "fine, [at:Friday] [at:morning]"], "Fri 09:30"),
        (["no [not:JFK]", "[at:Friday] [at:afternoon]"], "Fri 14:00, Fri 15:30 EWR-MIA"),
        (["from [from:JFK]", "[at:Saturday]"], "Sat 07:00, Sat 16:00"),
        (["from [from:JFK]", "flights soonest | [from:Newark], asap"], "Thu 21:00"),
        (["[at:Sunday]", "flights any_time | any day"], "Fri 09:30, Fri 14:00, Fri 19:00"),
        (["rebook me", "flights later | later?"], "Fri 21:30, Sat 07:00, Sat 16:00"),
        (["flights soonest | asap", "flights later | later than that"], "Fri 09:30"),
        (["[at:Saturday]", "flights later | later?"], "Sat 16:00"),
        (["[at:Sunday]", "flights later | later?"], "Tue 08:15"),
        (["[at:Friday] [at:evening]", "flights earlier | earlier?"], "Fri 14:00, Fri 09:30"),
        (["[at:Sunday]", "flights earlier | [at:a day earlier]"], "Sat 07:00, Sat 16:00"),
        (["rebook me", "flights others | none of those"], "Fri 12:30 JFK-FLL"),
        (["[at:Saturday]", "not the [not:first] one"], "Sat 16:00"),
    ],
)
def test_a_follow_up_keeps_what_still_stands(lines, expected):
    assert shown(*lines).startswith(expected)


@pytest.mark.parametrize(
    ("line", "unmet", "first"),
    [
        ("[at:Monday]", Topic.DAY, "Tue 08:15"),
        ("land by [by:5pm] [by:today]", Topic.ARRIVAL, "Thu 21:00"),
        ("flight [at:999]", Topic.FLIGHT, "Fri 09:30"),
        ("[at:Saturday], not before [after:6pm]", Topic.DAY, "Sun 10:00"),
        ("[at:Sunday] from [from:JFK]", Topic.ORIGIN, "Sun 10:00"),
    ],
)
def test_what_cannot_be_had_is_named_and_the_nearest_is_shown(line, unmet, first):
    assert unmet in {limit.topic for limit in converse(line).unmet}
    assert shown(line).startswith(first)


@pytest.mark.parametrize("date", ["5/6", "February 30", "Feb 5", "the end of the month"])
def test_a_date_that_would_be_a_guess_is_not_guessed(date):
    with pytest.raises(UnreadableDate):
        converse(f"[at:{date}]")


WORDS = [
    *("tonight", "tomorrow", "Sunday", "this weekend", "morning", "night", "noon", "midnight"),
    *("Feb 9", "31st", "3/4", "0", "9", "12", "24", "99", "2400", "7:05", "13pm", "٣", "JFK"),
    *("first", "last", "2 hours", "or", "and", "flight", "before", "İ", "ß"),
]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["flights", "flights later", "flights earlier", "flights latest"]),
            st.lists(st.tuples(st.sampled_from(Role), st.sampled_from(WORDS)), min_size=1),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_however_a_message_is_misread_some_flight_is_shown_or_a_date_is_asked_for(messages):
    lines = [
        f"{labels} | " + " ".join(f"[{role}:{word}]" for role, word in words)
        for labels, words in messages
    ]
    try:
        assert converse(*lines).trips
    except UnreadableDate:
        assert {"3/4", "31st"} & {word for _, words in messages for _, word in words}

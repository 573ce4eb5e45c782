"""Reads when a passenger wants to travel, as a window of departure and arrival times.

`times` finds the times in a message. This module decides which of them are asked for, rather than
reported or refused, and turns those into a window. `find_doubt` says when that would be a guess.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from enum import Enum, auto
from typing import NamedTuple

from agent.language.times import (
    NOT,
    PLACEHOLDER,
    PLACEHOLDERS,
    Calendar,
    Clock,
    Days,
    Shift,
    Soon,
    Span,
    Time,
    Unreadable,
    replace_times,
)

# "Around 9" and "at 9" both allow this much either side.
LEEWAY = timedelta(hours=1)

# Nobody who writes "after 2" means two in the morning.
_FIRST_LIKELY_HOUR = 5


@dataclass(frozen=True)
class TimePreference:
    """When they want to travel, as naive local times at the departure and destination airports."""

    leave_after: datetime | None
    leave_before: datetime | None
    arrive_by: datetime | None


class Window(NamedTuple):
    start: datetime | None
    end: datetime | None


class Doubt(Enum):
    """Why the passenger should be asked what they meant."""

    UNREADABLE = auto()
    AM_OR_PM = auto()
    GONE_BY = auto()


class Bound(Enum):
    """How a time limits the journey. Each value is the pattern for the words before the time."""

    FROM = r"from|until|starting"
    AFTER = r"after|past|later than"
    BEFORE = r"before|earlier than|sooner than"
    BY = r"by"


@dataclass(frozen=True)
class Mention:
    """A time in a message, and its role in the sentence."""

    time: Time
    bound: Bound | None
    about_arrival: bool
    # True after "or": the time is a second choice, not a further limit on the first.
    alternative: bool


def read_time_preference(text: str, *, now: datetime, booked: datetime) -> TimePreference | None:
    """Read when the passenger wants to travel, or None if they name no time that is still ahead.

    `now` and `booked`, the disrupted flight's departure, are naive times at its airport.
    """
    calendar = Calendar(today=now.date(), booked=booked.date())
    mentions = _find_mentions(text, calendar)
    shifts = [mention.time for mention in mentions if isinstance(mention.time, Shift)]
    timed = [m for m in mentions if not isinstance(m.time, Shift | Unreadable)]
    # "Leave after 2 and land by 8 on Sunday" names its day once, for both.
    named_days = (m.time for m in timed if isinstance(m.time, Days) and not m.bound)
    day = next(named_days, calendar.first_chance(0))

    leave = _window([m for m in timed if not m.about_arrival], day, now)
    if shifts:
        leave = _shifted(leave, shifts[0], now=now, booked=booked)
    start, end = leave or Window(None, None)
    if start and day.movable:
        day = Days(max(day.first, start.date()), movable=True)
    arrivals = [m for m in timed if m.about_arrival]
    arrive = _window(arrivals, day, max(now, start or now))
    arrive_by = arrive.end if arrive else None
    if arrive and arrive.start and not end and _names_only_a_day(arrivals):
        # "Get me there on Thursday" is not met by a flight on Monday, as "by Thursday" would be.
        start = max(datetime.combine(arrive.start.date(), time.min), start or now)
    return TimePreference(start, end, arrive_by) if start or end or arrive_by else None


def read_ruled_out(
    text: str, *, now: datetime, booked: datetime
) -> list[tuple[datetime, datetime]]:
    """Return the periods in which they will not leave, as in "any day but Monday"."""
    calendar = Calendar(today=now.date(), booked=booked.date())
    refused = [m for m in _find_refusals(text, calendar) if isinstance(m.time, Days | Clock | Span)]
    windows, day = [], calendar.first_chance(0)
    for choice in _choices(refused):
        day = next((m.time for m in choice if isinstance(m.time, Days)), day)
        windows.append(_on_day(choice, day, now))
    return [(start, end) for start, end in windows if start and end]


def find_doubt(text: str, *, now: datetime, booked: datetime) -> Doubt | None:
    """Return why reading this message's times would be a guess, or None."""
    calendar = Calendar(today=now.date(), booked=booked.date())
    mentions = _find_mentions(text, calendar)
    if any(isinstance(mention.time, Unreadable) for mention in mentions):
        return Doubt.UNREADABLE
    if _could_be_am_or_pm(mentions, now):
        return Doubt.AM_OR_PM
    if mentions and read_time_preference(text, now=now, booked=booked) is None:
        # "Get me there after 3pm" is ahead, but is not a limit that flights can be searched by.
        is_open_ended = any(mention.about_arrival and mention.bound for mention in mentions)
        return Doubt.UNREADABLE if is_open_ended else Doubt.GONE_BY
    return None


# Which times are asked for


# How many characters before a time can bear on it.
_MAX_LEAD_LENGTH = 120

_REQUEST = (
    r"(?:(?:can|could|would|will) (?:you|u)|(?:can|could|may) (?:i|we)|please|pls|plz|need|want"
    r"|(?:would|i'd|we'd) (?:like|love|prefer|rather)|prefer|hoping|(?:have|has|got) to|must"
    r"|(?:get|put|fly|book|find) (?:me|us|him|her|them)|rebook|reschedule|move|change|switch"
    r"|is there|are there|anything|any (?:flights?|seats?|chance)|(?:what|how) about|make it)\b"
)
_DISRUPTED = r"(?:was|were|is|got|been) (?:just )?(?:cancel|delayed)"
_CLAUSE_BREAK = re.compile(
    rf"[.,;!?()]| - |\b(?:but|and|so|because|if|as)\b"
    rf"|\b(?={_REQUEST}|instead of|rather than|except|other than|not (?:on |the )?@)"
    rf"|\b(?=(?:my|our) [^,.]{{0,30}}{_DISRUPTED})"
)
# "I don't want to fly Sunday" must stay in one piece, or its second half would be a request.
_REFUSED_REQUEST = re.compile(rf"\b{NOT} (?:really )?(?:{_REQUEST} ?(?:to )?)+")
_RULED_OUT = re.compile(
    rf"\b(?:{NOT}(?! (?:mind|care|stop|layover|connection|problem|refund|matter))|never"
    r"|instead of|rather than|except|other than|avoid|busy|impossible|unacceptable|useless"
    r"|too (?:late|early|long|far))\b"
)
# Narrower than `_RULED_OUT`, because "I can't get through today" and "no flights today" rule out
# nothing.
_REFUSES_A_TIME = re.compile(
    rf"\b(?:(?:{NOT}|never)(?: (?:able|to|really|possibly))* (?:do|make|fly|travel|go|leave|manage)"
    r"(?: it| out)?|not|never|except(?: for)?|other than|avoid|busy|instead of|rather than)"
    r"(?: on| all| the| in the)? @"
    rf"|{PLACEHOLDER} (?:{NOT} (?:work|suit|good|possible)"
    r"|(?:is|are) (?:out|no good|not (?:good|possible|ok)|impossible|too (?:early|soon|late)))\b"
)
_ANYTHING_BUT = re.compile(r"\b(any ?(?:day|time|thing)) but\b")
# Words that tell what happened, or what is booked, rather than what is wanted.
_REPORT = re.compile(
    r"\b(?:cancel\w*|cxld?|delayed|miss(?:ed|ing)|diverted|bumped|scrapped|was|were|been|had"
    r"|supposed|scheduled|original\w*|(?:re)?booked|rescheduled|moved|changed|gave|offered|told"
    r"|said|says|called|got|since|stuck|stranded|waiting|hold|ago|spent|thanks? (?:you )?for"
    r"|(?:i'?m|i am|we'?re|we are) on|(?:you|they) put|(?:my|our) flight (?:is|leaves|departs)"
    r"|flight [a-z]{0,2} ?\d+)\b"
)
# The flight to be left behind, named inside a request: "move my @0 flight", "from @0 to @1".
_MY_FLIGHT = re.compile(
    rf"\b(?:my|our|his|her|their) (?:cancell?ed |delayed )?(?:{PLACEHOLDERS}(?:'s)?(?: flight)?"
    rf"|flight)(?: (?:on |at )?{PLACEHOLDERS}(?=.* (?:to|for|is) ))?"
    rf"|(?:from |the )?{PLACEHOLDERS}(?:'s)?(?: flight)?(?= to (?:the |an? )?@)"
    rf"|{PLACEHOLDER}'s cancel\w*"
)
_ENGAGEMENT = r"(?:meeting|wedding|funeral|interview|appointment|surgery|exam|conference|cruise)"
_LEAVING = r"leav(?:e|es|ing)|depart\w*|(?:get )?out|fly(?:ing)?|go(?:ing)?|take off|airport"
_ARRIVING = (
    r"arriv\w+|land(?:s|ing)?|(?:be|being) (?:there|home|back|in|at(?! the airport))"
    r"|get(?:ting)? (?:me |us |him |her |them )?(?:there|home|back|(?:in)?to(?! (?:the airport|@)))"
    r"|gets? (?:me |us )?in|(?:there|home|back|to [a-z ]{2,20}?) (?=(?:before|earlier than) @)"
)
_DIRECTION = re.compile(rf"\b(?:(?:to )?(?:{_LEAVING})|(?P<arriving>{_ARRIVING}))\b")


def _find_mentions(text: str, calendar: Calendar) -> list[Mention]:
    """Return the times that the passenger asks for, in the order given."""
    clauses, times = _clauses(text, calendar)
    return [
        mention
        for clause in filter(_is_request, clauses)
        for mention in _read_clause(clause, times)
    ]


def _find_refusals(text: str, calendar: Calendar) -> list[Mention]:
    """Return the times at which the passenger says that they will not travel."""
    clauses, times = _clauses(text, calendar)
    refusing = filter(_REFUSES_A_TIME.search, clauses)
    return [mention for clause in refusing for mention in _read_clause(clause, times)]


def _clauses(text: str, calendar: Calendar) -> tuple[list[str], list[Time]]:
    replaced, times = replace_times(text, calendar)
    replaced = _ANYTHING_BUT.sub(r"\1 except", _REFUSED_REQUEST.sub("never ", replaced))
    return _CLAUSE_BREAK.split(replaced), times


def _is_request(clause: str) -> bool:
    if any(re.search(pattern, clause) for pattern in (_RULED_OUT, _REFUSES_A_TIME, _DISRUPTED)):
        return False
    return bool(re.match(_REQUEST, clause)) or not _REPORT.search(clause)


def _read_clause(clause: str, times: list[Time]) -> Iterator[Mention]:
    clause = re.sub(rf"({PLACEHOLDERS}) ({_ENGAGEMENT})", r"\2 at \1", clause)
    clause = _MY_FLIGHT.sub("it", clause)
    for placeholder in re.finditer(r"@(\d+)", clause):
        lead = clause[: placeholder.start() + 1][-_MAX_LEAD_LENGTH:]
        yield Mention(
            time=times[int(placeholder[1])],
            bound=_bound(lead),
            about_arrival=_is_about_arrival(lead),
            alternative=bool(re.search(r"(?:\bor (?:[a-z]+ ){0,3}|/ ?)@$", lead)),
        )


def _bound(lead: str) -> Bound | None:
    for bound in Bound:
        if re.search(rf"\b(?:{bound.value}) (?:the |about |around )?@$", lead):
            return bound
    return None


def _is_about_arrival(lead: str) -> bool:
    """Whether the time after `lead` is an arrival. The nearest verb decides.

    With no verb, "by 6" and "my meeting is at 6" are deadlines for arriving.
    """
    if verbs := list(_DIRECTION.finditer(lead)):
        return bool(verbs[-1]["arriving"])
    if re.search(r"\b(?:until|after|from) @", lead):
        return False
    return bool(re.search(rf"\bby (?:the )?@|\b{_ENGAGEMENT}\b", lead))


def _could_be_am_or_pm(mentions: list[Mention], now: datetime) -> bool:
    times = [mention.time for mention in mentions]
    if any(isinstance(when, Span) for when in times):
        return False
    days = {when for when in times if isinstance(when, Days)}
    hour_now = now.hour + now.minute / 60 if days == {Days(now.date())} else 0
    return any(
        sum(span.start >= _FIRST_LIKELY_HOUR and span.end > hour_now for span in clock.readings) > 1
        for clock in times
        if isinstance(clock, Clock)
    )


# From those times to a window


def _names_only_a_day(mentions: list[Mention]) -> bool:
    return not any(
        isinstance(mention.time, Clock) or mention.bound is Bound.BY for mention in mentions
    )


def _shifted(window: Window | None, shift: Shift, *, now: datetime, booked: datetime) -> Window:
    """Apply "earlier" or "later", unless the passenger also named a window that it cannot fit."""
    if shift is Shift.LATER:
        limit = Window(max(now, booked), None)
    elif shift is Shift.EARLIER and booked > now:
        limit = Window(now, booked)
    else:
        limit = Window(now, None)
    return (_overlap(window, limit) or window) if window else limit


def _window(mentions: list[Mention], day: Days, now: datetime) -> Window | None:
    """Return the smallest window that covers every choice that is still ahead."""
    windows = []
    for choice in _choices(mentions):
        day = next((m.time for m in choice if isinstance(m.time, Days)), day)
        window = _on_day(choice, day, now)
        if day.movable and _is_over(window, now):
            window = _on_day(choice, replace(day, first=day.first + timedelta(days=1)), now)
        if not _is_over(window, now):
            windows.append(window)
    if not windows:
        return None
    starts, ends = zip(*windows, strict=True)
    return Window(min(starts) if all(starts) else None, max(ends) if all(ends) else None)


def _choices(mentions: list[Mention]) -> list[list[Mention]]:
    """Split "tonight or Sunday after 9" into its choices, each with one day at most."""
    choices: list[list[Mention]] = []
    for mention in mentions:
        if not choices or mention.alternative or any(_rival(mention, m) for m in choices[-1]):
            choices.append([])
        choices[-1].append(mention)
    return choices


def _rival(one: Mention, other: Mention) -> bool:
    """Whether two mentions must be alternatives, such as two days."""
    same_kind = type(one.time) is type(other.time)
    return same_kind and (isinstance(one.time, Days) or one.bound is other.bound)


def _on_day(choice: list[Mention], day: Days, now: datetime) -> Window:
    """Return the window that one choice describes on this day."""
    for mention in choice:
        if isinstance(mention.time, Soon):
            then = now + mention.time.length
            is_limit = mention.time.is_limit or mention.about_arrival
            return Window(now, then) if is_limit else Window(then - LEEWAY, then + LEEWAY)
    midnight = datetime.combine(day.first, time.min)
    part = next((m.time for m in choice if isinstance(m.time, Span)), None)
    day_bound = next((m.bound for m in choice if isinstance(m.time, Days)), None)

    window = None
    # Clock times come first, so they win over a part of the day that contradicts them.
    for mention in sorted(choice, key=lambda m: not isinstance(m.time, Clock)):
        if isinstance(mention.time, Clock):
            span = _likeliest(mention.time, part, hour_now=(now - midnight) / timedelta(hours=1))
        elif isinstance(mention.time, Span):
            span = mention.time
        else:
            continue
        limit = _limit(span, mention, midnight, exact=bool(day_bound))
        window = (_overlap(window, limit) or window) if window else limit

    start, end = window or Window(None, None)
    end_of_day = datetime.combine((start or midnight).date(), time.min) + timedelta(days=day.count)
    last_day = timedelta(days=day.count - 1)
    return _bounded(Window(start or midnight, end + last_day if end else end_of_day), day_bound)


def _likeliest(clock: Clock, part: Span | None, *, hour_now: float) -> Span:
    """Settle am or pm by the part of the day if one is named, or else by what is still ahead."""
    if part is None:
        return next((span for span in clock.readings if span.end > hour_now), clock.readings[0])
    middle = (part.start + part.end) / 2
    readings = [*clock.readings, *(Span(start + 24, end + 24) for start, end in clock.readings)]
    return min(readings, key=lambda span: abs(span.start - middle))


def _limit(span: Span, mention: Mention, midnight: datetime, *, exact: bool) -> Window:
    start, end = (midnight + timedelta(minutes=round(hour * 60)) for hour in span)
    if start == end and not (exact or mention.bound or mention.about_arrival):
        return Window(start - LEEWAY, end + LEEWAY)
    return _bounded(Window(start, end), mention.bound)


def _bounded(window: Window, bound: Bound | None) -> Window:
    return {
        None: window,
        Bound.FROM: Window(window.start, None),
        Bound.AFTER: Window(window.end, None),
        Bound.BEFORE: Window(None, window.start),
        Bound.BY: Window(None, window.end),
    }[bound]


def _overlap(one: Window, other: Window) -> Window | None:
    start = max(filter(None, (one.start, other.start)), default=None)
    end = min(filter(None, (one.end, other.end)), default=None)
    return None if start and end and start >= end else Window(start, end)


def _is_over(window: Window, now: datetime) -> bool:
    return window.end is not None and window.end <= now

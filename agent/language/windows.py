"""From the times that a passenger mentions to the window in which they want to travel."""

from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from typing import NamedTuple

from agent.language.hours import Clock, Span
from agent.language.marks import Shift, Soon, Unreadable
from agent.language.mentions import Bound, Mention, find_mentions, find_refusals
from agent.language.times import Calendar, Days

# "Around 9" and "at 9" both allow this much either side.
LEEWAY = timedelta(hours=1)


@dataclass(frozen=True)
class Wish:
    """Naive wall-clock times: leaving at the departure airport, arriving at the destination."""

    leave_after: datetime | None
    leave_before: datetime | None
    arrive_by: datetime | None


class Window(NamedTuple):
    start: datetime | None
    end: datetime | None


def read_wish(text: str, *, now: datetime, booked: datetime) -> Wish | None:
    """Read when the passenger wants to travel, or None if they name no time that is still ahead.

    `now` and `booked`, the disrupted flight's departure, are naive times at its airport.
    """
    calendar = Calendar(today=now.date(), booked=booked.date())
    mentions = find_mentions(text, calendar)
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
    return Wish(start, end, arrive_by) if start or end or arrive_by else None


def read_ruled_out(
    text: str, *, now: datetime, booked: datetime
) -> list[tuple[datetime, datetime]]:
    """When the passenger will not leave: "I can't do tomorrow", "any day but Monday"."""
    calendar = Calendar(today=now.date(), booked=booked.date())
    refused = [m for m in find_refusals(text, calendar) if isinstance(m.time, Days | Clock | Span)]
    windows, day = [], calendar.first_chance(0)
    for choice in _choices(refused):
        day = next((m.time for m in choice if isinstance(m.time, Days)), day)
        windows.append(_on_day(choice, day, now))
    return [(start, end) for start, end in windows if start and end]


def _names_only_a_day(mentions: list[Mention]) -> bool:
    return not any(isinstance(each.time, Clock) or each.bound is Bound.BY for each in mentions)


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
    """The smallest window that covers every choice still open."""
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
    same_kind = type(one.time) is type(other.time)
    return same_kind and (isinstance(one.time, Days) or one.bound is other.bound)


def _on_day(choice: list[Mention], day: Days, now: datetime) -> Window:
    for mention in choice:
        if isinstance(mention.time, Soon):
            then = now + mention.time.length
            is_limit = mention.time.is_limit or mention.about_arrival
            return Window(now, then) if is_limit else Window(then - LEEWAY, then + LEEWAY)
    midnight = datetime.combine(day.first, time.min)
    part = next((m.time for m in choice if isinstance(m.time, Span)), None)
    day_bound = next((m.bound for m in choice if isinstance(m.time, Days)), None)

    window = None
    # Clock times first: where one falls outside the part of the day, the clock is believed.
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

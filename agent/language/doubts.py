"""When a wish should be asked about, because reading it would be a guess."""

from datetime import datetime
from enum import Enum, auto

from agent.language.hours import Clock, Span
from agent.language.marks import Unreadable
from agent.language.mentions import Mention, find_mentions
from agent.language.times import Calendar, Days
from agent.language.windows import read_wish

# Nobody who writes "after 2" means two in the morning.
_FIRST_LIKELY_HOUR = 5


class Doubt(Enum):
    UNREADABLE = auto()
    AM_OR_PM = auto()
    GONE_BY = auto()


def find_doubt(text: str, *, now: datetime, booked: datetime) -> Doubt | None:
    calendar = Calendar(today=now.date(), booked=booked.date())
    mentions = find_mentions(text, calendar)
    if any(isinstance(each.time, Unreadable) for each in mentions):
        return Doubt.UNREADABLE
    if _could_be_am_or_pm(mentions, now):
        return Doubt.AM_OR_PM
    if mentions and read_wish(text, now=now, booked=booked) is None:
        # "Get me there after 3pm" is ahead, but is not a limit that flights can be searched by.
        is_open_ended = any(each.about_arrival and each.bound for each in mentions)
        return Doubt.UNREADABLE if is_open_ended else Doubt.GONE_BY
    return None


def _could_be_am_or_pm(mentions: list[Mention], now: datetime) -> bool:
    times = [each.time for each in mentions]
    if any(isinstance(each, Span) for each in times):
        return False
    days = {each for each in times if isinstance(each, Days)}
    hour_now = now.hour + now.minute / 60 if days == {Days(now.date())} else 0
    return any(
        sum(span.start >= _FIRST_LIKELY_HOUR and span.end > hour_now for span in each.readings) > 1
        for each in times
        if isinstance(each, Clock)
    )

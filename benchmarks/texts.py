"""How long texts are in each language, and what sending them costs.

Twilio is the tests' mock, on loopback without TLS. It answers in other threads of this process, so
only the sending thread's CPU is counted.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.conf import settings

from benchmarks import Figure, _bulk

TEXTS = 1_000
TAGS = ("en", "es", "fr", "de")


def run() -> Iterator[Figure]:
    return _bulk.on_both_databases(__name__)


def _measure(desk: Any) -> Iterator[Figure]:
    from django.db import connection

    from tests import twilio_mock

    os.environ["no_proxy"] = "127.0.0.1"
    settings.DESK_URL = settings.DESK_LINKS_TO = "https://help.echo.example"  # Links of 40.
    settings.TWILIO_ACCOUNT_SID, settings.TWILIO_AUTH_TOKEN = twilio_mock.ACCOUNT, twilio_mock.TOKEN
    settings.DESK_SMS_FROM = twilio_mock.SENDER
    desk.policy(go_live_date="2027-02-07", airline_name="Echo Air", email_delay="0s")
    with twilio_mock.running() as twilio:
        settings.TWILIO_API_BASE = twilio.url
        if connection.vendor == "sqlite":
            yield from _lengths(desk)
        yield from _sending(desk, twilio)


def _kinds(desk: Any) -> Iterator[Any]:
    """Make each kind of news in turn, and yield its booking."""
    from tests.parties import agree, flights_for
    from tests.rebooking.entitlements.helpers import delay
    from tests.review.disruptions.test_briefings import launch, reinstate

    lost, new = desk.cancelled_flight(number=507), desk.flight(number=611)
    yield (booking := desk.booking(lost))
    reinstate(desk, lost)
    yield booking
    delay(desk, lost, 240)
    yield booking
    booking = desk.booking(desk.cancelled_flight(number=509))
    launch(desk)
    yield booking
    desk.accept(booking.offers.get())
    yield booking
    desk.show(booking)
    yield booking
    desk.show(booking, goodwill="20")
    yield booking
    agree(desk, flights_for(desk, family := desk.family(), "Ada Cy Di", new))
    yield family
    yield (booking := desk.refund().booking)
    desk.wait(minutes=11)
    yield booking


def _lengths(desk: Any) -> Iterator[Figure]:
    from rebooking.core.phrases import in_language
    from review.conversations.notices import SAFETY_NOTICE
    from review.models import Conversation, Letter
    from review.portal.phrasing import in_gsm, segments
    from review.portal.summaries import HOW_TO_STOP, LINK_LENGTH, summarise

    link, later, first = "x" * LINK_LENGTH, defaultdict(list), defaultdict(list)
    for booking in _kinds(desk):
        desk.settle()
        for tag in TAGS:
            Conversation.objects.update(language=tag)
            [summary] = summarise(Letter.objects.filter(conversation__booking=booking)).values()
            how_to_stop = in_gsm(in_language(HOW_TO_STOP, tag))
            later[tag].append(segments(f"{summary.text} {link}"))
            first[tag].append(segments(f"{summary.first_text} {link} {how_to_stop}"))
        Letter.objects.all().delete()
        desk.wait(seconds=1)
    for tag in TAGS:
        safety = segments(in_gsm(in_language(SAFETY_NOTICE, tag)))
        measured = f"{later[tag]}, as a first text {first[tag]}, safety notice {safety}"
        yield Figure(f"Segments of each kind, {tag}", measured, "1", 0)


def _sending(desk: Any, twilio: Any) -> Iterator[Figure]:
    from django.db import connection

    from review.models import Channel, Letter
    from review.portal import sending, texts

    desk.policy(text_rate="1000")
    flight = desk.cancelled_flight()
    for at in range(TEXTS):
        desk.booking(flight, email="", phone=f"+1212555{at:04}", language=TAGS[at % len(TAGS)])
    while Letter.objects.filter(channel=Channel.TEXT).count() < TEXTS:
        desk.settle()
    _bulk.analyse()

    began, cpu = time.monotonic(), time.thread_time()
    while sending.due(Channel.TEXT).exists():
        texts.send(Channel.TEXT)
    took, cpu, sent = time.monotonic() - began, time.thread_time() - cpu, len(twilio.texts)
    measured = f"{sent / took:.0f} a second, {cpu / sent * 1000:.0f} ms of CPU each"
    yield Figure(f"Sending {sent:,} texts, {connection.vendor}", measured, "10 a second", cpu)


if __name__ == "__main__":
    _bulk.report(_measure)

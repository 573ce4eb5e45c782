"""A prepared query gives what the ORM would, and one that could go stale is refused."""

from datetime import timedelta

import pytest
from django.db import IntegrityError, connection, transaction
from django.db.models import Count
from django.utils import timezone

from rebooking.core import prepared
from rebooking.core.models import Alarm, Event
from rebooking.core.prepared.queries import LONGEST_LIST
from rebooking.models import Booking, Flight, Offer, Passenger, Segment
from review.models import Conversation


def fields_of(record):
    return {each.attname: getattr(record, each.attname) for each in record._meta.concrete_fields}


def test_it_gives_the_same_records_for_each_value_and_length_of_list(desk):
    flights = [desk.flight(hours=hours) for hours in range(5, 7 + LONGEST_LIST)]
    desk.booking(flights[1])

    def build(ids, after, carrier):
        rows = Flight.objects.filter(pk__in=ids, departs__gt=after, carrier=carrier)
        return rows.exclude(origin__contains="%").annotate(on_it=Count("segments")).order_by("id")

    found, seen = prepared.query(build), 0
    for length in (2, 0, 3, 2, len(flights)):
        for after in (timezone.now(), flights[0].departs):
            values = [each.pk for each in flights[:length]], after, flights[0].carrier
            assert [(fields_of(each), each.on_it) for each in found(*values)] == [
                (fields_of(each), each.on_it) for each in build(*values)
            ]
            seen += len(found(*values))
    assert seen == 2 * (7 + len(flights)) - 4


def test_it_builds_once_and_reads_every_time(desk):
    built = []

    @prepared.query
    def alarms(key):
        built.append(key)
        return Alarm.objects.filter(key=key).values_list("text", "since")

    assert alarms("a") == []
    alarm = Alarm.objects.create(key="a", text="100% wrong")
    assert (alarms("a"), alarms("b")) == ([("100% wrong", alarm.since)], [])
    assert len(built) == 1


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda at: Event.objects.filter(at__gt=at, at__lt=timezone.now()), "kept for ever"),
        (lambda at: Event.objects.filter(at__gt=at - timedelta(hours=1)), "kept for ever"),
        (lambda at: Event.objects.filter(pk=at.year), "unchanged"),
        (lambda at: Event.objects.filter(at=at).values("kind"), "values_list"),
        (lambda at: Offer.objects.filter(shown_at=at).prefetch_related("legs"), "prefetch"),
    ],
)
def test_a_query_that_would_be_wrong_the_second_time_is_refused(db, build, complaint):
    with pytest.raises(TypeError, match=complaint):
        prepared.query(build)(timezone.now())


def test_records_are_written_and_read_back_whole(desk, django_assert_num_queries):
    booking = desk.booking(desk.cancelled_flight())
    conversation = prepared.insert(Conversation(booking=booking, departs=timezone.now()))
    event = prepared.insert(Event(kind="tried", data={"café": [1, None]}))
    for record in (conversation, event):
        assert fields_of(type(record).objects.get(pk=record.pk)) == fields_of(record)

    with django_assert_num_queries(1):
        copy = prepared.get(Conversation, conversation.pk, "booking")
        assert fields_of(copy.booking) == fields_of(booking)
    conversation.state, conversation.ticket = Conversation.State.CLOSED, "not saved"
    prepared.update(conversation, "state")
    Booking.objects.update(email="new@example.com")
    prepared.refresh(copy)
    assert (copy.state, copy.ticket, copy.booking.email) == ("closed", "", "new@example.com")

    with pytest.raises(Booking.DoesNotExist):
        prepared.get(Booking, booking.pk + 1)
    with pytest.raises(Booking.DoesNotExist), transaction.atomic():
        prepared.update(Booking(pk=booking.pk + 1), "email")
    with pytest.raises(IntegrityError), transaction.atomic():
        prepared.insert(Conversation(booking=booking))


def test_prefetched_rows_go_to_their_owners_and_can_still_be_filtered(
    desk, django_assert_num_queries
):
    flight, other = desk.cancelled_flight(), desk.flight(hours=30)
    bookings = [desk.booking(flight), desk.booking(flight)]
    offers = [desk.show(booking, flights=[other])[0] for booking in bookings]
    expected = [(list(each.segments.all()), list(each.passengers.all())) for each in bookings]

    with django_assert_num_queries(2):
        prepared.prefetch(offers, "segments", "flight")
        prepared.prefetch(bookings, "passengers")
        for booking, offer, (segments, passengers) in zip(bookings, offers, expected, strict=True):
            assert list(offer.segments.all()) == segments
            assert offer.segments.all()[0].flight == flight
            assert list(booking.passengers.all()) == passengers
            assert booking.passengers.all()[0].booking is booking
    assert offers[0].segments.filter(flown=False).count() == 1 < Segment.objects.count()
    assert bookings[0].passengers.filter(tier=0).count() == 1 < Passenger.objects.count()


@pytest.mark.postgresql
def test_postgresql_keeps_the_plan_and_of_no_other_query(db):
    for _ in range(7):
        prepared.rows("SELECT %s::integer AS kept", 1)
        Alarm.objects.exists()
    with connection.cursor() as cursor:
        cursor.execute("SELECT statement, generic_plans + custom_plans FROM pg_prepared_statements")
        plans = dict(cursor.fetchall())
    assert plans["SELECT $1::integer AS kept"] == 7
    assert not [
        each for each in plans if each.startswith('SELECT 1 AS "a" FROM "core_alarm" LIMIT')
    ]

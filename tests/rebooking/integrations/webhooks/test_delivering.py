import threading
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from rebooking.core import chain, events, jobs
from rebooking.core.actors import COMMAND, DESK
from rebooking.core.errors import Stale
from rebooking.core.models import Alarm, Alert
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint
from rebooking.integrations.webhooks import dispatcher, endpoints
from rebooking.models import Booking
from tests.receiver import receiving


@pytest.fixture
def airline(db, clock, receiver):
    """`airline("AAB")` changes booking A twice, and then booking B."""

    @transaction.atomic
    def change(locators):
        for locator in locators:
            booking, _ = Booking.objects.get_or_create(locator=locator)
            events.record("booking.updated_by_the_airline", booking, actor=DESK)

    receiver.subscribe("booking.updated")
    return change


def places(heard):
    """In the order heard for each booking, since bookings go side by side."""
    by_booking = sorted((webhook.place for webhook in heard), key=lambda place: place[0])
    return " ".join(f"{locator}{sequence}" for locator, sequence in by_booking)


def alarm():
    endpoints.update_alarms()
    return " ".join(Alarm.objects.values_list("text", flat=True))


@pytest.mark.slow
def test_a_failure_holds_back_only_its_own_booking(airline, receiver, clock):
    airline("ABABAB")
    receiver.answer = lambda heard: 500 if heard.place == ("A", 2) else 200

    assert places(receiver.catch_up()) == "A1 B1 B2 B3"
    airline("AB")
    assert places(receiver.catch_up()) == "B4"
    assert places(receiver.tried).count("A2") == 1

    for _ in range(7):  # Its retries do not make the whole endpoint rest.
        clock.shift(timedelta(hours=5))
        receiver.catch_up()
    airline("B")
    assert places(receiver.catch_up()) == "B5"
    assert "waited over an hour" in alarm()

    receiver.answer = lambda heard: 200
    clock.shift(timedelta(hours=5))
    assert places(receiver.catch_up()) == "A2 A3 A4"
    tries = [(webhook.id, webhook.body) for webhook in receiver.tried if webhook.place == ("A", 2)]
    assert (len(tries), len(set(tries))) == (9, 1)
    assert len({webhook.id for webhook in receiver.taken}) == 9
    assert (receiver.forged, alarm()) == (0, "")


def test_giving_up_leaves_a_gap_that_a_replay_fills(airline, receiver, clock):
    airline("AAA")
    receiver.answer = lambda heard: 422 if heard.place == ("A", 1) else 200
    receiver.catch_up()
    clock.shift(timedelta(hours=67))
    assert receiver.catch_up() == []
    clock.shift(timedelta(hours=5))

    assert places(receiver.catch_up()) == "A2 A3"
    assert "never took booking.updated for A" in Alert.objects.latest("id").text

    receiver.answer = lambda heard: 200
    airline("A")
    assert endpoints.replay_failed(receiver.endpoint, actor=COMMAND) == 1
    assert places(receiver.catch_up()) == "A1 A4"
    assert receiver.taken[-2].id == receiver.tried[0].id

    clock.shift(timedelta(days=29))
    airline("B")
    endpoints.pause(receiver.endpoint, actor=COMMAND)
    receiver.catch_up()
    endpoints.prune_deliveries()
    assert WebhookDelivery.objects.count() == 5
    clock.shift(timedelta(days=31))
    endpoints.prune_deliveries()
    assert [row.locator for row in WebhookDelivery.objects.all()] == ["B"]
    airline("A")
    endpoints.resume(receiver.endpoint, actor=COMMAND)
    assert places(receiver.catch_up()) == "A5 B1"


def test_a_replay_goes_in_front_of_what_waits(airline, receiver, clock):
    airline("A")
    clock.shift(60)
    since = timezone.now()
    airline("AAA")
    receiver.answer = lambda heard: 500 if heard.place == ("A", 4) else 200
    receiver.catch_up()
    receiver.answer = lambda heard: 500 if heard.place == ("A", 3) else 200

    assert endpoints.replay_since(receiver.endpoint, since, actor=COMMAND) == 2
    clock.shift(10)
    on_its_way = WebhookDelivery.objects.filter(sequence=4)
    assert dispatcher._due(receiver.endpoint, on_its_way) == []  # Never two of one booking at once.
    assert places(receiver.catch_up()) == "A2"
    stuck = WebhookDelivery.objects.get(sequence=3)
    with pytest.raises(Stale):
        endpoints.replay_one(stuck, actor=COMMAND)
    endpoints.give_up(stuck, actor=COMMAND)
    assert places(receiver.catch_up()) == "A4"


@pytest.mark.slow
def test_a_dead_endpoint_is_tried_one_at_a_time_until_it_is_back(airline, receiver, clock):
    airline("ABCDEFGHIJKLMNOPQRST")
    receiver.answer = lambda heard: 500
    receiver.catch_up()
    assert 5 <= (at_first := len(receiver.tried)) < 5 + dispatcher.MAX_IN_FLIGHT
    assert alarm() == ""

    for minutes in range(1, 7):
        clock.shift(61)
        receiver.catch_up()
        assert len(receiver.tried) == at_first + minutes
    assert alarm() == (
        "Webhooks to Reservations are failing. The last attempt: 500 Internal Server Error."
    )

    clock.shift(61)
    WebhookDelivery.objects.filter(tries=1).update(due_at=timezone.now() + timedelta(hours=4))
    receiver.answer = lambda heard: 200
    assert len(receiver.catch_up()) == 20
    assert alarm() == ""


@pytest.mark.parametrize("status", [429, 502, 504])
def test_an_endpoint_under_strain_is_given_a_moment(airline, receiver, clock, status):
    airline("A")
    receiver.answer = lambda heard: status
    receiver.catch_up()
    airline("B")
    receiver.answer = lambda heard: 200
    assert places(receiver.catch_up()) == ""

    clock.shift(3)
    assert places(receiver.catch_up()) == "B1"


def test_retry_after_rests_the_endpoint_and_gone_pauses_it(airline, receiver, clock):
    airline("A")
    receiver.answer, receiver.headers = lambda heard: 429, {"Retry-After": "120"}
    receiver.catch_up()
    airline("B")
    receiver.answer, receiver.headers = lambda heard: 410, {}
    clock.shift(110)
    receiver.catch_up()
    assert places(receiver.tried) == "A1"

    clock.shift(11)
    receiver.catch_up()
    airline("CA")
    clock.shift(3_000)
    receiver.catch_up()
    assert places(receiver.tried) == "A1 A1 B1"
    assert "410 Gone" in alarm()

    receiver.answer = lambda heard: 200
    endpoints.resume(receiver.endpoint, actor=COMMAND)
    assert places(receiver.catch_up()) == "A1 A2 B1 C1"


def test_a_slow_answer_holds_up_no_other_booking(airline, receiver):
    airline("ABBB")
    others_done = threading.Event()

    def answer(heard):
        if heard.place == ("B", 3):
            others_done.set()
        return 200 if heard.place != ("A", 1) or others_done.wait(10) else 500

    receiver.answer = answer
    assert places(receiver.catch_up()) == "A1 B1 B2 B3"


def test_the_old_secret_signs_too_for_a_day_unless_told_not_to(airline, receiver, clock):
    def rotate(overlap):
        endpoint = WebhookEndpoint.objects.get()
        return endpoints.rotate(endpoint, overlap=overlap, seen=endpoint.salt, actor=COMMAND)

    def verifies(secret):
        receiver.secret = secret
        endpoints.send_test(receiver.endpoint, actor=COMMAND)
        return [webhook.type for webhook in receiver.catch_up()] == ["endpoint.test"]

    first, second = receiver.secret, rotate(overlap=True)
    assert (verifies(first), verifies(second)) == (True, True)
    clock.shift(timedelta(hours=24))
    assert (verifies(first), verifies(second)) == (False, True)
    third = rotate(overlap=False)
    assert (verifies(second), verifies(third)) == (False, True)
    assert (receiver.forged, alarm()) == (2, "")  # A test is tried once, and sounds no alarm.


def test_the_database_alone_can_neither_sign_nor_redirect(airline, receiver, settings):
    assert receiver.secret.removeprefix("whsec_") not in str([*WebhookEndpoint.objects.values()])
    airline("A")
    with receiving() as elsewhere:
        elsewhere.secret = receiver.secret
        WebhookEndpoint.objects.update(url=elsewhere.url)
        receiver.catch_up()
        assert (elsewhere.tried, elsewhere.forged) == ([], 0)
    WebhookEndpoint.objects.update(url=receiver.url)

    key, settings.DESK_TOKEN_KEY = settings.DESK_TOKEN_KEY, "another key"
    assert (receiver.catch_up(), receiver.forged) == ([], 0)
    assert "cannot be signed" in alarm()
    settings.DESK_TOKEN_KEY = key
    assert places(receiver.catch_up()) == "A1"


def test_an_endpoint_is_enqueued_only_for_work_and_checking_costs_one_query(
    airline, receiver, clock, monkeypatch, django_assert_num_queries
):
    def enqueues():
        rung = []
        monkeypatch.setattr(jobs, "enqueue", lambda *bell: rung.append(bell))
        chain.seal()
        with django_assert_num_queries(1):
            dispatcher.enqueue_due()
        return rung == [(dispatcher.TASK, receiver.endpoint.pk)]

    receiver.catch_up()
    assert not enqueues()
    airline("A")
    assert enqueues()
    jobs.lease(WebhookEndpoint, receiver.endpoint.pk, length=timedelta(seconds=30))  # It dies.
    assert (enqueues(), receiver.catch_up()) == (False, [])
    clock.shift(31)
    assert enqueues()
    clock.shift(3_600)  # And no other comes.
    assert "waited over an hour" in alarm()
    receiver.answer = lambda heard: 500
    receiver.catch_up()
    assert not enqueues()
    clock.shift(7)
    assert (enqueues(), alarm()) == (True, "")
    with django_assert_num_queries(2):
        endpoints.update_alarms()
        endpoints.prune_deliveries()

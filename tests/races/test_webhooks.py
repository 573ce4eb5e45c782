import threading

import pytest
from django.db import transaction

from rebooking import tasks
from rebooking.core import chain, events
from rebooking.core.actors import COMMAND, DESK
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint
from rebooking.integrations.webhooks import dispatcher, endpoints
from rebooking.models import Booking
from tests.receiver import receiving

pytestmark = pytest.mark.postgresql


@pytest.fixture
def receiver(transactional_db):
    with receiving() as receiver:
        yield receiver.subscribe("booking.updated")


def change(locators):
    with transaction.atomic():
        for locator in locators:
            booking, _ = Booking.objects.get_or_create(locator=locator)
            events.record("booking.updated_by_the_airline", booking, actor=DESK)
    chain.seal()


def test_two_readers_of_the_log_queue_each_event_once(race, receiver, monkeypatch):
    def read():
        return dispatcher.queue_new_events(WebhookEndpoint.objects.get())

    change("AA")
    assert (
        race(read, read, pause_after="rebooking.integrations.webhooks.dispatcher._delivery")
        == [True] * 2
    )
    assert WebhookDelivery.objects.count() == 2

    change("B")  # The control.
    monkeypatch.setattr(dispatcher, "_advance", lambda endpoint, end: True)
    race(read, read, pause_after="rebooking.integrations.webhooks.dispatcher._delivery")
    assert WebhookDelivery.objects.filter(locator="B").count() == 2


def test_two_workers_send_each_webhook_once_and_in_order(race, receiver):
    def deliver():
        dispatcher.deliver(receiver.endpoint.pk)

    change("ABC" * 4)
    assert (
        race(
            deliver, deliver, pause_after="rebooking.integrations.webhooks.catalogue.render_bodies"
        )
        == [None] * 2
    )

    for locator in "ABC":
        heard = [each.place[1] for each in receiver.tried if each.place[0] == locator]
        assert heard == [1, 2, 3, 4]


def test_a_hanging_endpoint_holds_no_worker_lock_or_other_endpoint(receiver, monkeypatch):
    monkeypatch.setattr(dispatcher, "_LINGER_SECONDS", 0)
    change("A")
    receiver.catch_up()
    hanging, may_answer = threading.Semaphore(0), threading.Event()

    def hang(heard):
        hanging.release()
        return 200 if may_answer.wait(10) else 500

    with receiving() as other:
        other.subscribe("booking.updated", name="Other")
        receiver.answer = hang
        change("ABCDEFGHIJKL")
        tasks.deliver_webhooks(receiver.endpoint.pk)
        assert all(hanging.acquire(timeout=10) for _ in range(dispatcher.MAX_IN_FLIGHT))

        endpoints.replay_one(receiver.endpoint.deliveries.earliest("id"), actor=COMMAND)
        assert len(other.catch_up()) == 12
        assert len(receiver.tried) == 1 + dispatcher.MAX_IN_FLIGHT

    [thread] = [each for each in threading.enumerate() if each.name.startswith("webhooks-")]
    may_answer.set()
    thread.join()
    assert len(receiver.taken) == 14
    assert [each.place[1] for each in receiver.taken if each.place[0] == "A"] == [1, 2, 1]

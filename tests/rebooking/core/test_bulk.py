"""The quick ways to read and write must agree with Django's own."""

import pytest
from django.forms import model_to_dict

from rebooking.core import bulk
from rebooking.models import Booking

TEXTS = ["", "NULL", "null", 'a "b" \\ {c,d}', "it's 100%s", "line\nbreak", "Zoë 冯 🛫"]


@pytest.mark.django_db
def test_what_is_written_in_bulk_reads_back_the_same(monkeypatch):
    monkeypatch.setattr(bulk.batches, "__defaults__", (3,))
    bookings = [
        bulk.new(Booking, locator=f"B{at}", fare_family=text, version=2**62 * (at % 2) or None)
        for at, text in enumerate(TEXTS)
    ]
    bulk.insert(bookings)
    for booking in bookings:
        booking.payment_reference, booking.charged_back = booking.fare_family, True
    bulk.update(bookings, ["payment_reference", "charged_back"])

    stored = Booking.objects.order_by("id")
    expected = list(map(model_to_dict, bookings))
    assert list(map(model_to_dict, stored)) == expected
    assert list(map(model_to_dict, bulk.load_among(stored, "fare_family", TEXTS))) == expected

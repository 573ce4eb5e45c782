"""PostgreSQL keeps the plans of common queries, and still takes a list of any length."""

import pytest
from django.db import connection

from rebooking.models import Booking

pytestmark = [pytest.mark.postgresql, pytest.mark.django_db]


def test_a_repeated_query_is_planned_once():
    for locator in "ABCDE":
        Booking.objects.filter(locator=locator).exists()
    with connection.cursor() as cursor:
        cursor.execute("SELECT statement FROM pg_prepared_statements")
        assert sum("rebooking_booking" in statement for (statement,) in cursor.fetchall()) == 1


def test_a_query_may_have_more_values_than_postgresql_can_bind():
    booking = Booking.objects.create(locator="100%'s", email="ada@example.com", currency="USD")
    wanted = [*map(str, range(66_000)), booking.locator]
    assert Booking.objects.get(locator__in=wanted) == booking

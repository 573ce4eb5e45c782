"""Policy and a booking are read once between locks, and nothing read is kept any longer."""

import pytest
from django.db import transaction

from rebooking import entitlements, self_tests
from rebooking.core import policy
from rebooking.core.locks import Space, lock
from rebooking.core.models import PolicyValue
from rebooking.core.policy import KILL_SWITCH, SCARCE_SEATS, TURN_ROUNDS
from rebooking.models import Booking


def changed_elsewhere(setting, value):
    """As another process would, without a word to this one."""
    PolicyValue.objects.update_or_create(name=setting.name, defaults={"value": value})


@pytest.mark.django_db
class TestPolicy:
    def test_many_settings_take_one_query(self, django_assert_num_queries):
        with policy.read_once(), django_assert_num_queries(1):
            assert (SCARCE_SEATS.get(), TURN_ROUNDS.get()) == (3, 8)
            with policy.read_once():
                assert not KILL_SWITCH.get()

    def test_nothing_is_kept_after_the_block(self):
        with policy.read_once():
            SCARCE_SEATS.get()
        changed_elsewhere(SCARCE_SEATS, 7)
        assert SCARCE_SEATS.get() == 7
        with policy.read_once():
            assert SCARCE_SEATS.get() == 7

    def test_it_is_read_again_after_a_lock(self):
        with policy.read_once():
            SCARCE_SEATS.get()
            changed_elsewhere(SCARCE_SEATS, 7)
            assert SCARCE_SEATS.get() == 3
            lock(Space.FLIGHT, 1)
            assert SCARCE_SEATS.get() == 7

    def test_the_kill_switch_is_always_read_afresh(self):
        with policy.read_once():
            assert not policy.kill_switch_is_on()
            changed_elsewhere(KILL_SWITCH, 1)
            assert policy.kill_switch_is_on()

    def test_a_change_in_the_block_is_seen_and_so_is_its_rollback(self):
        with policy.read_once():
            SCARCE_SEATS.get()
            with transaction.atomic():
                SCARCE_SEATS.store(7)
                assert SCARCE_SEATS.get() == 7
                transaction.set_rollback(True)
            assert SCARCE_SEATS.get() == 3

    def test_the_limits_that_a_self_test_lifts_do_not_outlive_it(self):
        with policy.read_once():
            usual = policy.DAILY_CAP.get()
            with self_tests.with_fixture():
                assert policy.DAILY_CAP.get() != usual
            assert policy.DAILY_CAP.get() == usual


class TestABookingsSnapshot:
    @pytest.fixture
    def booking(self, desk):
        return desk.booking()

    def test_it_reads_its_trip_once(self, booking, django_assert_num_queries):
        snapshot = booking.snapshot()
        rights = entitlements.of_booking(snapshot)
        assert rights == entitlements.of_booking(booking)
        with django_assert_num_queries(0):
            assert entitlements.of_booking(snapshot) == rights
            assert (snapshot.names, len(snapshot.current_segments())) == ("Ada Okafor", 1)

    def test_it_is_read_again_after_a_lock(self, desk, booking):
        running, snapshot = desk.flight(hours=19), booking.snapshot()
        assert entitlements.refund_due(snapshot)
        booking.segments.update(flight=running)
        assert entitlements.refund_due(snapshot)
        Booking.take_lock(booking.pk)
        assert entitlements.refund_due(snapshot) is None

    def test_the_booking_that_it_came_from_keeps_nothing(self, booking):
        assert booking.snapshot().names == booking.names == "Ada Okafor"
        booking.passengers.update(first_name="Bo")
        assert booking.names == "Bo Okafor"

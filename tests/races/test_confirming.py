from datetime import timedelta
from functools import partial

import pytest

from rebooking.door import confirmations
from rebooking.models import Confirmation
from review.models import Handover
from tests.rebooking.confirming.helpers import chosen, new_flight, say

pytestmark = pytest.mark.postgresql


class TestAnAnswerStaffAndTheDeadlineAtOnce:
    @pytest.fixture
    def run(self, desk, race):
        def run():
            desk.policy(confirm_changes="on")
            change = chosen(desk)
            desk.clock.shift(timedelta(minutes=6))
            _, by_staff, _ = race(
                partial(say, change, "confirmed"),
                partial(confirmations.record, change, "refused", reason="Full.", actor=desk.lead),
                confirmations.follow_up,
                pause_after="rebooking.door.confirmations._locked",
            )
            assert desk.flights_of(change.booking) == [new_flight(change)]
            told_of_silence = Handover.objects.filter(reason="change_unanswered").exists()
            return type(by_staff).__name__, told_of_silence, Confirmation.objects.get().state

        return run

    def test_the_first_wins_and_the_others_find_it_settled(self, run):
        assert run() == ("Stale", False, "confirmed")

    def test_control_without_the_lock_all_act_and_only_the_database_objects(
        self, run, no_booking_lock
    ):
        assert run() == ("IntegrityError", True, "confirmed")

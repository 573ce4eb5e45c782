"""Two at once, on PostgreSQL. Each has a control that shows the fault without the lock."""

import pytest
from django.db import transaction

from rebooking.core.errors import Stale
from review import door
from review.inbox import ownership
from review.models import Conversation
from review.queue import decisions
from tests.races.conftest import no_booking_lock, race, unlock  # noqa: F401
from tests.review.helpers import drafted, roles
from tests.review.inbox.helpers import waiting
from tests.world import fresh

pytestmark = [pytest.mark.postgresql, pytest.mark.django_db(transaction=True)]


@pytest.fixture(params=[True, False], ids=["locked", "control"])
def is_locked(request):
    if not request.param:
        request.getfixturevalue("no_booking_lock")
    return request.param


@pytest.fixture
def run(request):
    return request.getfixturevalue("race")


def test_two_who_take_the_next_get_one_each(desk, run, is_locked):
    waiting(desk), waiting(desk)
    taken = run(
        lambda: ownership.take_next(actor=desk.reviewer),
        lambda: ownership.take_next(actor=desk.lead),
        pause_after="review.inbox.ownership._is_still",
    )
    assert len({conversation.pk for conversation in taken}) == (2 if is_locked else 1)


def test_of_two_who_take_the_same_one_the_second_is_told(desk, case, run, is_locked):
    _, second = run(
        lambda: ownership.take(fresh(case), actor=desk.reviewer),
        lambda: ownership.take(fresh(case), actor=desk.lead),
        pause_after="review.models.Conversation.lock",
    )
    assert isinstance(second, Stale) == is_locked


def test_a_reply_whose_time_to_undo_ends_as_staff_take_over_is_not_sent(
    desk, booking, run, is_locked
):
    desk.policy(undo_time="4s")
    draft = drafted(desk, booking)
    review = decisions.send(draft, text=draft.text, actor=desk.reviewer)
    run(
        lambda: ownership.take(fresh(draft.conversation), actor=desk.lead),
        lambda: door.carry_out(review),
        pause_after="review.conversations.handover._complete_notes",
    )
    assert ("assistant" not in roles(draft.conversation)) == is_locked


def test_reordering_the_inbox_passes_by_a_conversation_that_is_being_written(desk, run):
    busy, idle = waiting(desk), waiting(desk)
    Conversation.objects.update(departs=None)

    @transaction.atomic
    def write():
        Conversation.objects.filter(pk=busy.pk).update(departs=None)
        busy.lock()

    run(write, ownership.refresh_departures, pause_after="review.models.Conversation.lock")
    assert [bool(fresh(conversation).departs) for conversation in (busy, idle)] == [False, True]

"""Two reviewers reach for one draft, and an undo meets its deadline."""

from functools import partial

import pytest
from django.db.models import Q

from review.models import Message
from review.queue import claims, decisions, together
from tests.review.helpers import drafted
from tests.world import fresh

pytestmark = pytest.mark.postgresql


@pytest.fixture
def drafts_taken(desk, race):
    for _ in range(2):
        drafted(desk, desk.booking())
    people = (desk.reviewer, desk.lead)
    reaching = [partial(claims.take_next, actor=person) for person in people]
    return lambda: set(race(*reaching, pause_after="review.queue.claims._most_urgent"))


def test_two_reviewers_who_saw_the_same_queue_get_different_drafts(drafts_taken):
    assert len(drafts_taken() - {None}) == 2


def test_without_the_claim_s_condition_they_get_the_same(drafts_taken, monkeypatch):
    monkeypatch.setattr(claims, "_is_free", lambda: Q(pk__gt=0))
    assert len(drafts_taken()) == 1


def test_two_reviewers_who_claim_at_once_get_different_rows(desk, race, monkeypatch):
    monkeypatch.setattr(together, "MAX_ROWS", 2)
    ids = [drafted(desk, desk.booking(), text="Thank you for writing.").pk for _ in range(4)]
    reaching = [partial(together.take_next, actor=one) for one in (desk.reviewer, desk.lead)]
    groups = race(*reaching, pause_after="review.queue.claims._claim_all")
    assert sorted(group.ids for group in groups) == [ids[:2], ids[2:]]


@pytest.fixture
def sent_and_undone(desk, race):
    desk.policy(undo_time="5s")
    draft = drafted(desk, desk.booking())
    decisions.send(draft, text=draft.text, actor=desk.reviewer)
    desk.clock.shift(6)

    def outcome(pause_after):
        undo = partial(decisions.undo, draft, actor=desk.reviewer)
        race(decisions.carry_out_due, undo, pause_after=pause_after)
        return Message.objects.filter(role="assistant").exists(), fresh(draft).state == "waiting"

    return outcome


def test_an_undo_and_its_deadline_cannot_both_win(sent_and_undone):
    assert sent_and_undone("review.drafts.check_current") == (True, False)


def test_without_the_lock_a_sent_draft_is_back_in_the_queue(sent_and_undone, no_booking_lock):
    assert sent_and_undone("review.drafts.check_current") == (True, True)

"""Which drafts a person still reviews under Periodic, including those that the checks cannot
verify.
"""

import pytest
from django.db import transaction

from rebooking.core.actors import ASSISTANT, DESK
from rebooking.core.errors import NotAllowed
from rebooking.offers import money_offers
from rebooking.ops.readiness import drills
from review import door, sampling
from review.conversations import handover
from review.models import Draft, Handover
from review.queue import claims, intake
from tests.review.oversight.helpers import (
    NEXT_RELEASE,
    RELEASE,
    TEXT,
    admitted,
    passenger,
    phase,
    review,
    write,
)
from tests.world import fresh

UNVERIFIED = "Thank you. The queue is short."


@pytest.fixture
def unpicked(periodic, monkeypatch):
    monkeypatch.setattr(sampling, "is_sampled", lambda *_, **__: False)


def test_an_ordinary_reply_goes_unread(desk, unpicked):
    draft = admitted(desk)
    assert (draft.state, draft.sent_as.text, draft.sent_as.sent_by) == ("sent", TEXT, None)


def test_an_offer_of_money_is_read(desk, unpicked):
    draft = write(desk)
    with transaction.atomic():
        draft.offers.add(money_offers.offer_refund(draft.conversation.booking, actor=ASSISTANT))
    intake.admit(draft.pk)

    assert (fresh(draft).why, admitted(desk, mode="guardian").why) == ("money", "money")


def test_an_escalation_is_read(desk, unpicked):
    booking = passenger(desk)
    conversation = desk.conversation(booking)
    handover.hand_over(conversation, Handover.Reason.UNSURE, actor=DESK)
    handover.hand_back(conversation, seen=0, actor=desk.lead)

    assert admitted(desk, booking).why == "escalation"
    assert admitted(desk, uncertain="Which day they mean.").why == "escalation"
    assert admitted(desk, mode="advisor").why == "escalation"


def test_a_retry_is_read_even_if_the_passenger_has_written_since(desk, unpicked):
    booking = passenger(desk)
    Draft.objects.filter(pk=write(desk, booking).pk).update(state="failed")

    assert [admitted(desk, booking).why for _ in range(2)] == ["retry", "retry"]


def test_writing_again_does_not_get_round_a_reviewer_who_had_the_draft(desk, unpicked):
    booking = passenger(desk)
    claims.take(admitted(desk, booking, uncertain="Which day."), actor=desk.reviewer)
    assert admitted(desk, booking).why == "retry"


def test_the_door_does_not_send_unread_what_the_checks_cannot_read(desk, unpicked):
    draft = write(desk)
    Draft.objects.filter(pk=draft.pk).update(text="Lo siento mucho, estamos aquí para ayudarle.")
    with pytest.raises(NotAllowed, match="checks cannot"):
        door.send_unreviewed(draft)


@pytest.mark.slow
def test_writing_again_does_not_shake_off_the_sample(desk, periodic, monkeypatch):
    booking = passenger(desk)
    desk.policy(review_sample="100%")
    assert admitted(desk, booking).why == "sample"
    monkeypatch.setattr(sampling, "is_sampled", lambda *_, **__: False)

    successor = admitted(desk, booking)

    assert successor.why == "sample"
    review(desk, successor)
    assert admitted(desk, booking).state == "sent"


def test_a_draft_of_another_release_is_read_and_periodic_goes_on(desk, unpicked):
    assert admitted(desk, release=NEXT_RELEASE).why == "output_gate"
    assert (phase(), admitted(desk).state) == (("periodic", "not_vetoed"), "sent")


def test_periodic_is_only_for_the_release_that_earned_it(periodic):
    assert [sampling.is_periodic_for(release) for release in (RELEASE, NEXT_RELEASE)] == [
        True,
        False,
    ]


def test_the_door_refuses_what_must_be_read(desk, unpicked):
    with pytest.raises(NotAllowed):
        door.send_unreviewed(write(desk, release=NEXT_RELEASE))


@pytest.mark.slow
def test_a_drill_passes_and_leaves_periodic_in_force(desk, periodic):
    assert drills.start_now(actor=desk.lead).problem == ""
    assert phase() == ("periodic", "not_vetoed")


@pytest.mark.slow
def test_the_sample_is_a_stable_tenth_that_depends_on_the_secret_key(settings):
    def picked(key, **fields):
        settings.SECRET_KEY = key
        return {
            pk for pk in range(3_000) if sampling.is_sampled(Draft(pk=pk, **fields), percent=10)
        }

    first = picked("one key")

    assert 250 < len(first) < 350
    assert picked("one key", text="Other words.") == first
    assert len(picked("another key") & first) < 60


@pytest.fixture
def draft(desk, periodic, monkeypatch):
    monkeypatch.setattr(sampling, "is_sampled", lambda *_, **__: False)
    draft = write(desk)
    Draft.objects.filter(pk=draft.pk).update(text=UNVERIFIED)
    return fresh(draft)


def test_it_is_queued_and_marked_for_the_reviewer(desk, draft):
    intake.admit(draft.pk)
    assert (fresh(draft).state, fresh(draft).why) == ("waiting", "unverified")
    page = desk.browser(desk.reviewer).get(draft.get_absolute_url()).text
    assert 'Thank you. <mark class="unverified">The queue is short.</mark>' in page
    assert desk.send(fresh(draft)).text == UNVERIFIED


def test_the_door_does_not_send_it_unread(draft):
    with pytest.raises(NotAllowed, match="cannot vouch"):
        door.send_unreviewed(draft)
    assert fresh(draft).state == "new"

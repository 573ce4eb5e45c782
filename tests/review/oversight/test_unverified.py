"""What the checks cannot vouch for is read by a person, even under Periodic."""

import pytest

from rebooking.core.errors import NotAllowed
from review import dice, door
from review.models import Draft
from review.queue import intake
from tests.review.oversight.helpers import write
from tests.world import fresh

UNVERIFIED = "Thank you. The queue is short."


@pytest.fixture
def draft(desk, periodic, monkeypatch):
    monkeypatch.setattr(dice, "picks", lambda *_, **__: False)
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

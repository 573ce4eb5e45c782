"""A draft is written again if the records or an article change after it was written."""

import pytest

from agent.models import Turn
from approvals.models import RefundRequest
from review import checks, drafts
from review.articles import editing
from review.checks.objections import Overruling, in_report
from review.conversations import handover
from review.models import Article, Draft
from review.queue import decisions, intake
from tests.review.helpers import drafted, press
from tests.world import fresh

WAITING = "Your request for $212.50 is waiting to be paid."
QUOTED = "Our article “Refunds” says: “No processing fee is taken off.”"


def is_written_again(draft):
    is_asked = Turn.objects.filter(message=draft.answers, outcome="").exists()
    return (fresh(draft).state, is_asked) == (Draft.State.SUPERSEDED, True)


@pytest.fixture
def about_a_payment(desk, booking):
    desk.refund(booking=booking)
    conversation = desk.conversation(booking)
    handover.hand_back(conversation, seen=conversation.last_spoken, actor=desk.reviewer)
    draft = drafted(desk, booking, text=WAITING, asking="Where is my refund?")
    assert draft.state == Draft.State.WAITING
    return draft


def quoting(desk, booking, *, queued=True):
    draft = drafted(desk, booking, text=QUOTED, queued=False)
    source = {"slug": "refunds", "version": 1, "title": "Refunds", "heading": "", "text": ""}
    Draft.objects.filter(pk=draft.pk).update(sources=[source])
    if queued:
        intake.admit(draft.pk)
        assert fresh(draft).state == Draft.State.WAITING
    return fresh(draft)


def edit(desk):
    article = Article.objects.get(slug="refunds")
    editing.edit(article, title="Refunds", text="A fee is taken off.", seen=1, actor=desk.lead)


def retire(desk):
    editing.retire(Article.objects.get(slug="refunds"), seen=1, actor=desk.lead)


def test_a_draft_about_a_waiting_payment_is_replaced_once_it_is_paid(desk, about_a_payment):
    desk.wait(minutes=11)
    assert RefundRequest.objects.get().state == "paid"
    assert fresh(about_a_payment).state == Draft.State.SUPERSEDED


@pytest.mark.slow
def test_words_that_have_become_false_are_neither_sent_nor_overruled(
    desk, about_a_payment, reviewer
):
    RefundRequest.objects.update(state="paid")  # With no signal, as any other record might change.
    report = checks.check(about_a_payment.conversation, WAITING, checks.Backing())
    overruling = Overruling("Sure.", [objection["key"] for objection in in_report(report, WAITING)])
    with pytest.raises(drafts.Outdated):
        decisions.send(about_a_payment, text=WAITING, overruling=overruling, actor=desk.reviewer)
    page = press(reviewer, about_a_payment, "send", WAITING).text
    assert "The records have changed since this was drafted. The assistant is writing" in page
    assert is_written_again(about_a_payment)


@pytest.mark.parametrize("change", [edit, retire])
def test_a_change_to_an_article_replaces_the_drafts_that_read_it(
    desk, booking, change, django_capture_on_commit_callbacks
):
    draft, other = quoting(desk, booking), drafted(desk, desk.booking())
    with django_capture_on_commit_callbacks() as callbacks:
        change(desk)
    callbacks[0]()
    assert is_written_again(draft)
    assert fresh(other).state == Draft.State.WAITING


@pytest.mark.parametrize("action", ["open", "send"])
def test_the_reviewer_is_told_the_cause_and_gets_no_objections(desk, booking, reviewer, action):
    draft = quoting(desk, booking)
    edit(desk)
    opened = action == "open" and reviewer.get(draft.get_absolute_url())
    page = (opened or press(reviewer, draft, "send", QUOTED)).text
    assert "An article that this rests on has changed" in page
    assert 'class="objections' not in page
    assert is_written_again(draft)


def test_an_article_edited_during_the_turn_is_no_failure_of_the_checks(desk, booking):
    draft = quoting(desk, booking, queued=False)
    edit(desk)
    intake.admit(draft.pk)
    assert is_written_again(draft)


@pytest.fixture
def after_an_offer(desk, booking, flight):
    [offer] = desk.show(booking, flights=[flight])
    conversation = desk.conversation(booking)
    handover.hand_back(conversation, seen=conversation.last_spoken, actor=desk.reviewer)
    draft = drafted(desk, booking, text="Press Accept on the card above.")
    desk.clock.move_to(offer.expires_at)
    return draft


def test_a_draft_is_replaced_when_an_offer_runs_out(desk, after_an_offer):
    desk.settle()
    assert fresh(after_an_offer).state == Draft.State.SUPERSEDED


def test_the_door_sees_the_expiry_before_the_periodic_job_does(desk, after_an_offer):
    with pytest.raises(drafts.Outdated, match="offer has run out"):
        desk.send(after_an_offer)

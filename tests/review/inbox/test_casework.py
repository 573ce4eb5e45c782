"""Notes, callbacks and transfers."""

from datetime import timedelta

import pytest

from agent.models import Turn
from rebooking.core.errors import NotAllowed
from rebooking.core.models import Alert, Event
from review.inbox import casework, ownership
from tests.agent import conftest as agent_fixtures
from tests.review.helpers import roles
from tests.review.inbox.helpers import Page, alerts, logged, owner, waiting
from tests.review.portal import test_mail
from tests.world import START, fresh

script, smtp, after = agent_fixtures.script, test_mail.smtp, test_mail.after

CALL = {"callback_number": "+1 (212) 555-0142", "callback_due": "2027-02-07T12:10"}


@pytest.mark.slow
def test_what_is_private_is_in_the_timeline_in_order_and_nowhere_else(
    desk, case, mine, theirs, passenger, page, smtp, after, script
):
    given_to_the_model = script("I am sorry about your flight.")
    mine.press("note", private_note="ZEBRA one")
    mine.press("answer", text="Let me look.")
    mine.press("callback", **CALL, callback_about="ZEBRA two")
    mine.press("transfer", colleague=desk.lead.staff.pk, transfer_note="ZEBRA three")
    theirs.press("helpdesk", ticket="HD-7", transfer_note="ZEBRA four")
    theirs.press("hand-back", text="ZEBRA unsent", unsent="on")
    desk.write(case.booking, "Please rebook me.")
    after(minutes=1)
    desk.settle()

    timeline = mine.read().partition('id="timeline"')[2]
    parts = ["ZEBRA one", "Let me look.", "ZEBRA two", "ZEBRA three", "ZEBRA four", "reference is"]
    assert sorted(parts, key=timeline.index) == parts
    stored = repr([list(kind.objects.values()) for kind in (Event, Alert)])
    api = desk.api().get(f"/api/v1/conversations/{case.pk}/").text
    [mail] = smtp.mails
    assert "Let me look." in repr(given_to_the_model)
    read = (passenger.get(page).text, api, mail.get_content(), repr(given_to_the_model))
    for elsewhere in (*read, stored):
        assert "ZEBRA" not in elsewhere
        assert "555-0142" not in elsewhere


class TestNotes:
    def test_anyone_in_the_contact_centre_leaves_one_without_taking_it(self, desk, case, theirs):
        for _ in range(2):
            theirs.press("note", private_note="Card 4242 4242 4242 4242 <b>")
        assert "4242 4242 4242" not in case.notes.get().text
        assert "<b>" not in theirs.browser.get(theirs.address).text
        assert (owner(case), logged("note.left")) == (None, ["lead"])
        with pytest.raises(NotAllowed):
            casework.add_note(case, "Hello", actor=desk.approver)

    def test_an_empty_or_endless_one_is_refused(self, case, mine):
        assert "Write the note" in mine.press("note", private_note=" ").text
        assert "the most is 2,000" in mine.press("note", private_note="x" * 2_001).text
        assert not case.notes.exists()


class TestCallbacks:
    @pytest.mark.slow
    def test_one_outlives_closing_and_a_lead_hears_once_that_it_is_overdue(
        self, desk, case, mine, theirs
    ):
        mine.press("callback", **CALL), mine.press("callback", **CALL), mine.press("close")
        callback = case.callbacks.get()
        assert callback.due_at == START + timedelta(minutes=10)
        desk.wait(minutes=9)
        assert alerts() == []
        desk.wait(minutes=1), desk.wait(minutes=1)
        assert alerts() == [f"{case.booking} is owed a call that reviewer noted."]
        assert "Overdue by 1 min" in mine.browser.get("/review/inbox/").text

        tries = [page.press("called", callback=callback.pk).status_code for page in (theirs, mine)]
        assert (tries, fresh(callback).done_by.username) == ([302, 409], "lead")
        assert not casework.open_callbacks()

    @pytest.mark.slow
    def test_a_bad_number_or_time_is_refused(self, case, mine):
        for fault, says in [
            ({"callback_number": "ask Bo"}, "in digits"),
            ({"callback_number": "1" * 16}, "in digits"),
            ({"callback_due": "2027-02-07T11:59"}, "within the next 30 days"),
            ({"callback_due": "9999-12-31T23:59"}, "within the next 30 days"),
            ({"callback_due": "soon"}, "valid date"),
        ]:
            assert says in mine.press("callback", **CALL | fault).text
        assert not case.callbacks.exists()

    def test_it_is_marked_done_only_from_its_own_conversation(self, desk, case, mine):
        mine.press("callback", **CALL)
        other = Page(desk, waiting(desk), desk.reviewer)
        assert other.press("called", callback=case.callbacks.get().pk).status_code == 400


class TestTransfers:
    def test_a_colleague_gets_it_and_the_wait_runs_on(self, desk, case, mine):
        mine.press("transfer", colleague=desk.lead.staff.pk, transfer_note="Wants Tuesday.")
        assert (owner(case), fresh(case).waiting_since) == ("lead", case.waiting_since)
        assert logged("conversation.transferred") == ["reviewer"]

    @pytest.mark.slow
    def test_it_needs_a_note_and_someone_else_who_may_answer(self, desk, case, mine):
        for to, note in [(desk.approver, "Hi"), (desk.reviewer, "Hi"), (desk.lead, " ")]:
            refused = mine.press("transfer", colleague=to.staff.pk, transfer_note=note)
            assert refused.status_code == 400
        assert not case.transfers.exists()

    def test_the_helpdesk_gets_it_and_a_later_message_still_reaches_a_person(
        self, desk, case, mine
    ):
        mine.press("helpdesk", ticket=" #HD-20417 ")
        assert "Your reference is HD-20417." in case.messages.get(role="notice").text
        desk.wait(hours=1)
        assert (list(ownership.unanswered()), alerts()) == ([], [])

        desk.write(case.booking, "Nobody has been in touch.")
        assert (list(ownership.pool()), Turn.objects.count()) == ([case], 0)

    @pytest.mark.slow
    def test_a_ticket_reference_is_a_plain_token(self, desk, case, mine):
        another = desk.booking().locator.lower()
        for ticket in ("", "we owe you $900", "evil.example", "HD\n1", "HÐ1", "9" * 33, another):
            assert mine.press("helpdesk", ticket=ticket).status_code == 400, ticket
        assert roles(case) == ["passenger"]

"""Danger first, a child alone second, and those who have served themselves last."""

import pytest

from approvals import requests
from rebooking.core import digests
from rebooking.core.actors import DESK, PASSENGER
from rebooking.core.alerts import Topic, raise_alert, unread
from rebooking.core.models import Alert
from rebooking.door import acceptance, confirmations
from rebooking.models import Acceptance
from review.conversations import handover
from review.conversations.notices import SAFETY_NOTICE
from review.inbox import ownership
from review.models import Handover
from review.portal import flight_buttons, self_service
from review.portal.flight_buttons import DepartureTime
from tests.review.helpers import drafted
from tests.review.inbox.helpers import Page, owner, waiting
from tests.review.inbox.test_inbox import leaving_in, listed
from tests.world import AIRLINE, fresh

Reason = Handover.Reason
INSULIN = "My insulin is in my checked bag."


def hand_over(conversation, reason=Reason.DANGER, note=INSULIN):
    handover.hand_over(conversation, reason, notes=handover.Notes(note), actor=DESK)
    return conversation


def danger_alerts():
    return list(Alert.objects.filter(topic="DANGER").values_list("text", flat=True))


def rebook(desk, conversation):
    found = flight_buttons.find_flights(conversation, DepartureTime(), None, actor=PASSENGER)
    return desk.accept(found.message.offers.first())


def take_refund(desk, conversation):
    offered = self_service.ask_for_refund(conversation, actor=PASSENGER)
    return desk.accept(offered.message.offers.get())


def test_the_order_is_the_same_in_the_list_the_estimate_and_take_next(desk, reviewer):
    served, longest, imminent, child, danger = (leaving_in(desk, h) for h in (1, 30, 1, 30, 30))
    take_refund(desk, served)
    hand_over(child, Reason.SPECIAL_CARE)
    hand_over(danger)
    in_order = [danger, child, imminent, longest, served]

    assert listed(reviewer) == listed(reviewer, "unassigned") == in_order
    assert listed(reviewer, "escalated") == [danger]
    assert [ownership.ahead_of(fresh(each)) for each in in_order] == [0, 1, 2, 3, 4]
    assert [ownership.take_next(actor=desk.reviewer) for _ in range(6)] == [*in_order, None]
    assert listed(reviewer, "mine") == in_order


class TestDanger:
    def test_staff_are_alerted_without_the_words(self, desk, booking, conversation):
        desk.write(booking, INSULIN)
        desk.clock.shift(1)
        hand_over(conversation)
        assert danger_alerts() == [f"{booking} needs a person now."]
        told = [
            unread(actor.staff).filter(topic="DANGER").exists()
            for actor in (desk.reviewer, desk.lead, desk.approver)
        ]
        assert told == [True, True, False]

    def test_the_alert_does_not_wait_for_the_next_digest(self, desk, case):
        raise_alert(Topic.UNANSWERED, "An earlier alert.")
        digests.queue_digests()
        hand_over(case)
        digests.queue_digests()
        assert Alert.objects.get(topic="DANGER").digested_at

    def test_it_is_marked_whatever_came_later(self, case, mine):
        hand_over(case)
        hand_over(case, Reason.SPECIAL_CARE)
        hand_over(case, Reason.RIGHTS)
        assert ">Danger<" in mine.read()
        assert ">Danger<" in mine.browser.get("/review/inbox/").text
        assert 'id="in-danger"' in mine.browser.get("/review/inbox/?tray=mine").text

    @pytest.mark.parametrize("note", [INSULIN, ""])
    def test_an_owner_keeps_it_and_its_wait(self, desk, case, note):
        ownership.take(case, actor=desk.lead)
        since = case.waiting_since
        desk.clock.shift(60)
        hand_over(case, note=note)
        assert (fresh(case).is_in_danger, owner(case), case.waiting_since) == (True, "lead", since)

    def test_there_is_one_alert_for_each_wait(self, desk, case, mine):
        hand_over(case)
        ownership.take(case, actor=desk.reviewer)
        hand_over(case)
        assert len(danger_alerts()) == 1
        mine.press("answer", text="Hello.")
        desk.write(case.booking, "Thank you.")
        assert not fresh(case).is_in_danger
        hand_over(case)
        assert len(danger_alerts()) == 2

    @pytest.mark.parametrize("button", ["answer", "close", "hand-back", "helpdesk"])
    def test_the_passenger_is_told_until_staff_act(self, desk, case, mine, passenger, page, button):
        def told():
            read = desk.api().get(f"/api/v1/conversations/{case.pk}/").json()
            return read["safety_notice"], SAFETY_NOTICE in passenger.get(page).text

        version = passenger.get(page).context["version"]
        hand_over(case)
        polled = passenger.get(page, {"v": version}, headers={"HX-Request": "true"})
        assert SAFETY_NOTICE in polled.text
        assert told() == (SAFETY_NOTICE, True)
        mine.press(button, text="Hello.", ticket="HD-1", unsent="on")
        assert told() == ("", False)

    def test_serving_themselves_does_not_lower_it(self, desk, case, mine, flight):
        rebook(desk, hand_over(case))
        assert "Rebooked themselves" in mine.read()
        assert mine.press("close-self-served").status_code == 409
        assert fresh(case).is_in_danger


class TestServingThemselves:
    @pytest.fixture
    def stuck(self, desk, case):
        """Someone who has waited less long, for a later flight."""
        desk.clock.shift(60)
        return waiting(desk, desk.booking(desk.cancelled_flight(hours=30)))

    def test_they_keep_their_cards_and_buttons(self, desk, booking, flight, passenger, page):
        card = desk.send(drafted(desk, booking, flight)).offers.get()
        assert "need not wait" not in passenger.get(page).text
        html = passenger.post(f"{page}person/", follow=True).text
        for part in (f'id="accept-{card.pk}"', "Find flights", "Take a refund", "need not wait"):
            assert part in html

    def test_staff_see_new_flights_and_close_in_one_press(self, desk, case, stuck, mine, flight):
        rebook(desk, case)
        desk.wait(minutes=1)
        for html in (mine.read(), mine.browser.get("/review/inbox/").text):
            assert f"Rebooked themselves</strong> onto {flight.code} at 12:00\xa0pm on " in html
            assert html.count("close-self-served/") == 1
        assert listed(mine.browser) == [stuck, case]
        mine.browser.post(f"{mine.address}close-self-served/")
        assert (fresh(case).state, fresh(case).self_served) == ("closed", None)

    def test_a_refund_counts_until_it_is_withdrawn(self, desk, case, stuck, mine):
        refund = take_refund(desk, case).refund_request
        assert ("Took the refund" in mine.read(), listed(mine.browser)) == (True, [stuck, case])
        requests.withdraw(refund, actor=PASSENGER)
        assert ("Took the refund" in mine.read(), listed(mine.browser)) == (False, [case, stuck])

    @pytest.mark.parametrize("event", ["write", "person", "hand-over", "cancellation"])
    def test_a_new_need_gives_them_their_place_back(self, desk, case, stuck, mine, flight, event):
        desk.policy(go_live_date="2020-01-01")
        rebook(desk, case)
        {
            "write": lambda: desk.write(case.booking, "And my bag?"),
            "person": lambda: handover.hand_over(case, Reason.ASKED_FOR_A_PERSON, actor=PASSENGER),
            "hand-over": lambda: hand_over(case, Reason.RIGHTS),
            "cancellation": lambda: desk.change_flight(flight, status="cancelled"),
        }[event]()
        desk.wait(minutes=5)
        assert listed(mine.browser) == [case, stuck]
        assert "close-self-served" not in mine.read()
        assert mine.press("close-self-served").status_code == 409

    def test_they_keep_their_place_while_another_journey_is_broken(self, desk, flight, reviewer):
        back = desk.cancelled_flight(route="FLL-EWR", hours=100)
        half_done = waiting(desk, desk.booking(desk.cancelled_flight(), back))
        desk.clock.shift(60)
        stuck = waiting(desk)
        rebook(desk, half_done)
        assert listed(reviewer) == [half_done, stuck]

    def test_new_flights_count_once_they_are_confirmed(self, desk, case, stuck, mine, flight):
        desk.policy(confirm_changes="on")
        change = rebook(desk, case).confirmations.get()
        assert fresh(case).self_served is None
        confirmations.answer(change, "confirmed", actor=AIRLINE)
        assert listed(mine.browser) == [stuck, case]

    def test_flights_chosen_before_the_hand_over_do_not_count(self, desk, conversation, flight):
        desk.policy(confirm_changes="on")
        change = rebook(desk, conversation).confirmations.get()
        desk.clock.shift(1)
        hand_over(conversation, Reason.ASKED_FOR_A_PERSON)
        confirmations.answer(change, "confirmed", actor=AIRLINE)
        assert fresh(conversation).self_served is None

    def test_goodwill_and_consent_given_to_staff_do_not_count(self, desk, case, flight):
        desk.goodwill(case.booking, "5.00")
        [card] = desk.show(case.booking, flights=[flight])
        acceptance.record_consent(card, channel=Acceptance.Channel.PHONE, actor=desk.reviewer)
        assert fresh(case).self_served is None

    def test_a_colleagues_conversation_is_not_closed(self, desk, case, flight):
        ownership.take(case, actor=desk.lead)
        rebook(desk, case)
        page = Page(desk, case, desk.reviewer)
        assert "close-self-served" not in page.read()
        assert page.press("close-self-served").status_code == 409

"""The inbox's order, topics, filters and groups, and keeping a typed reply."""

from datetime import timedelta

import pytest

from agent.language import loading
from rebooking.bookings.reports import ReportedPassenger
from rebooking.core.actors import DESK
from review.conversations import handover
from review.inbox import ownership
from review.models import Handover
from tests.review.inbox.helpers import Page, waiting
from tests.review.inbox.test_inbox import leaving_in, listed
from tests.review.inbox.test_saved_replies import about
from tests.world import fresh


def test_assistance_comes_before_the_soonest_flight_and_the_stranded_are_not_last(desk, reviewer):
    later, sooner, imminent, stranded = (leaving_in(desk, h) for h in (40, 20, 4, 1))
    party = [ReportedPassenger("Ada", "Okafor", assistance="WCHR")]
    assisted = waiting(desk, desk.booking(desk.cancelled_flight(hours=60), passengers=party))
    desk.clock.shift(timedelta(hours=2))
    ownership.refresh_departures()
    in_order = [assisted, imminent, stranded, sooner, later]
    assert listed(reviewer) == in_order
    assert [ownership.ahead_of(fresh(one)) for one in in_order] == [0, 1, 2, 3, 4]
    assert reviewer.get("/review/inbox/").text.count(">Needs assistance<") == 1

    Page(desk, assisted, desk.reviewer).press("answer", text="Hello.")
    desk.write(assisted.booking, "Thank you. What now?")
    assert listed(reviewer) == in_order


@pytest.mark.slow
def test_a_hand_over_stores_its_topic_and_language(desk):
    asked = {
        "I want to talk to a real person please": ("person", "en"),
        "Nobody can tell me where my suitcase is. Please trace it.": ("bag", "en"),
        "My surname is spelled wrong on the ticket, can you correct it": ("name", "en"),
        "Please arrange a wheelchair for my mother at the airport": ("assistance", "en"),
        "Get me a human, I want my money back": ("refund", "en"),
        "Mi maleta no ha llegado, necesito que la localicen por favor": ("bag", "es"),
        "Je voudrais parler à un conseiller, s’il vous plaît": ("person", "fr"),
        "Mein Nachname ist auf dem Ticket falsch geschrieben, bitte korrigieren": ("name", "de"),
    }
    conversations = {text: desk.write(desk.booking(), text).conversation for text in asked}
    desk.settle()
    found = {text: fresh(one) for text, one in conversations.items()}
    assert {text: (one.topic, one.wrote_in) for text, one in found.items()} == asked
    assert all(one.handovers.get().topic == one.topic for one in found.values())


def test_the_topic_sharpens_within_a_wait_and_needs_no_classifier(desk, case, mine, monkeypatch):
    desk.write(case.booking, "You lost my bag")
    handover.hand_over(case, Handover.Reason.RIGHTS, notes=handover.Notes("Owed?"), actor=DESK)
    desk.write(case.booking, "I want a person")
    assert fresh(case).topic == "ruling"
    mine.press("answer", text="Hello.")
    desk.write(case.booking, "You lost my bag")
    assert fresh(case).topic == "bag"
    monkeypatch.setattr(loading, "reader", lambda: 1 / 0)
    unread = waiting(desk, desk.booking(language="de-AT"), "You lost my bag")
    assert (unread.topic, unread.wrote_in, unread.reply_language) == ("person", "de", "de-at")


def test_filters_and_groups_count_those_who_wait(desk, reviewer):
    full, other = desk.cancelled_flight(), desk.cancelled_flight(hours=10)
    bag, spanish, person, answered, apart = (
        about(waiting(desk, desk.booking(flight)), topic, language)
        for flight, topic, language in [
            (full, "bag", "en"),
            (full, "bag", "es"),
            (full, "person", "en"),
            (full, "bag", "en"),
            (other, "bag", "en"),
        ]
    )
    Page(desk, answered, desk.lead).press("answer", text="Hello.")

    def shown(query):
        context = reviewer.get(f"/review/inbox/?{query}").context
        return set(context["rows"]) or [(group.label, group.count) for group in context["groups"]]

    assert shown("group=flight") == [(str(full), 3), (str(other), 1)]
    assert shown("group=language&question=bag") == [("English", 2), ("Spanish", 1)]
    assert shown(f"group=question&flight={full.pk}")[1] == ("Asked for a person", 1)
    assert shown(f"flight={full.pk}&question=bag") == {bag, spanish}
    assert len(shown("flight=x&question=<&language=zz&group=%00")) == 5
    assert shown("flight=99999") == []

    handover.hand_over(person, Handover.Reason.DANGER, actor=DESK)
    taken = [reviewer.post("/review/inbox/next/?language=es").url for _ in range(3)]
    assert taken == [person.get_absolute_url(), spanish.get_absolute_url(), "/review/inbox/"]
    assert apart in ownership.pool()


def test_a_typed_reply_is_not_lost_by_closing(desk, case, mine):
    for button in ("close", "hand-back", "helpdesk", "close-self-served"):
        answer = mine.press(button, text="It is on belt", ticket="HD-1")
        assert (answer.status_code, "without sending it" in answer.text) == (409, True)
        assert ">It is on belt</textarea>" in answer.text
    saved = mine.press("saved-and-close", text="It is on belt", saved_reply="bag 0")
    assert "you typed has not been sent" in saved.text
    assert fresh(case).waiting_since

    form = {"text": "I'm sorry.", "seen": case.last_spoken}
    assert {mine.press("answer-and-close", **form).url for _ in range(2)} == {"/review/inbox/"}
    assert (case.messages.get(role="staff").text, fresh(case).state) == ("I'm sorry.", "closed")
    other = waiting(desk)
    Page(desk, other, desk.reviewer).press("close", text="Never mind.", unsent="on")
    assert fresh(other).state == "closed"

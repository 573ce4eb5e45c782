"""Saved replies: the starters, choosing one, sending it, and a lead's own."""

import re
from datetime import timedelta
from html import unescape

import pytest
from django.db import transaction

from rebooking.core import languages
from rebooking.core.errors import Invalid, NotAllowed
from rebooking.models import Offer
from review.checks.objections import Stopped
from review.conversations import thread
from review.inbox import saved_replies
from review.inbox.starter_replies import STARTERS
from review.inbox.wordings import DoesNotFit
from review.models import Conversation, Letter, SavedReply, Topic
from tests.languages import english_in
from tests.review.inbox.helpers import Page, logged, waiting
from tests.world import fresh

LIST = "/review/saved-replies/"


def about(conversation, topic="person", wrote_in="en"):
    Conversation.objects.filter(pk=conversation.pk).update(topic=topic, wrote_in=wrote_in)
    return fresh(conversation)


def button(page, key):
    """Return the value of a saved reply's button, or None if the page does not offer it."""
    found = re.search(rf'name="saved_reply" value="({key} \w+)"', page.read())
    return found and found[1]


@pytest.mark.slow
def test_every_starter_passes_the_checks_in_every_language(desk):
    desk.policy(airline_phone="+1 202 555 0142")
    desk.flight(), desk.flight(route="CDG-FCO", hours=30, carrier="AF")
    late, very_late = desk.flight(hours=8), desk.flight(hours=9, route="EWR-MCO")
    european = {"route": "CDG-FCO", "carrier": "AF", "cause": "crew", "hours": 2}
    bookings = [
        desk.booking(party=2),
        desk.booking(desk.cancelled_flight(route="EWR-SJU")),
        desk.booking(late),
        desk.booking(desk.cancelled_flight(**european), currency="EUR"),
        desk.booking(desk.cancelled_flight(**european | {"route": "CDG-MAD"}), currency="EUR"),
        desk.booking(desk.cancelled_flight(), paid_through_agency=True),
        desk.booking(desk.cancelled_flight(route="YYZ-YVR", carrier="AC", cause="carrier")),
        desk.booking(very_late),
        desk.refund().booking,
    ]
    for flight, hours in ((late, 1), (very_late, 5)):
        later = {"estimated_departs": flight.departs, "estimated_arrives": flight.arrives}
        later = {name: at + timedelta(hours=hours) for name, at in later.items()}
        desk.change_flight(flight, status="delayed", **later)
    desk.clock.shift(timedelta(hours=3))
    stopped, passed = [], set()
    for conversation in [waiting(desk, booking) for booking in bookings]:
        for code in languages.served():
            conversation = about(conversation, wrote_in=code)
            for starter in STARTERS:
                if (starter.key, code) in passed and not (code == "en" or starter.has_cards):
                    continue
                try:
                    filled = saved_replies.preview(conversation, starter, actor=desk.reviewer)
                except DoesNotFit:
                    continue
                except Stopped as stop:
                    stopped += [(starter.key, code, o["quote"], o["why"]) for o in stop.objections]
                    continue
                passed.add((starter.key, code))
                assert code == "en" or not english_in(filled.translation.text), starter.key
    never = {(one.key, code) for one in STARTERS for code in languages.served()} - passed
    assert sorted({*stopped, *never}) == []


def test_the_likeliest_goes_in_their_language_with_its_cards_and_only_once(desk, case, flight):
    case = about(case, Topic.FLIGHTS, "es")
    page = Page(desk, case, desk.reviewer)
    best = saved_replies.best_for(case, actor=desk.reviewer)
    assert (best.wording.key, Offer.objects.count()) == ("flights-or-refund", 0)
    assert "Saved reply: Other flights, or a refund" in page.read()
    assert f"The best flights now: {flight.code}, " in page.read()

    form = {"saved_reply": button(page, "flights-or-refund"), "seen": case.last_spoken}
    assert [page.press("saved-and-close", **form).url for _ in range(2)] == ["/review/inbox/"] * 2
    reply = case.messages.get(role="staff")
    assert reply.text.startswith("Hola, Ada:")
    assert "212,50" in reply.text
    assert reply.english.startswith("Hello Ada,")
    assert "$212.50" in reply.english
    assert (reply.language, reply.sent_by) == ("es", desk.reviewer.staff)
    assert sorted(offer.kind for offer in reply.offers.all()) == ["itinerary", "refund"]
    assert (fresh(case).state, logged("staff.replied")) == ("closed", ["reviewer"])
    assert Letter.objects.filter(conversation=case, topic=Letter.Topic.REPLY).exists()
    assert "As sent, in Spanish" in page.read()
    assert "Hello Ada," in page.read()


def test_flights_on_offer_are_shown_again_and_a_change_by_choice_gets_none(desk, booking, flight):
    held = desk.show(booking, flights=[desk.flight(hours=40)])
    case = waiting(desk, booking)
    page = Page(desk, case, desk.reviewer)
    page.press("saved", saved_reply=button(page, "flights-or-refund"))
    assert list(case.messages.last().offers.filter(kind="itinerary")) == held
    on_time = waiting(desk, desk.booking(desk.flight(hours=30)))
    assert button(Page(desk, on_time, desk.reviewer), "flights") is None


def test_one_with_no_value_is_not_offered_and_a_changed_one_is_not_sent(desk, case, mine):
    assert button(mine, "name") is None
    assert mine.press("saved", saved_reply="name 0").status_code == 409
    desk.policy(airline_phone="+1 202 555 0142")
    shown = button(mine, "name")
    desk.policy(airline_phone="+1 202 555 0199")
    assert "have changed since it was shown" in mine.press("saved", saved_reply=shown).text
    assert not case.messages.filter(role="staff").exists()

    mine.press("saved", saved_reply=button(mine, "name"), text="My own words.")
    assert "+1 202-555-0199" in case.messages.last().text
    assert thread.entries(case)[-1].with_buttons
    assert "My own words." in mine.read()


def test_editing_first_fills_the_box_and_ticks_its_card(case, mine):
    mine.press("saved-edit", saved_reply=button(mine, "refund"), text="Sorry.")
    typed = mine.browser.get(mine.address).context["typed"]
    assert typed["text"].startswith("Sorry.\n\nHello Ada,\n\nYou can have a refund of $212.50.")
    assert typed["refund"]
    assert not case.messages.filter(role="staff").exists()


def test_the_door_stops_a_translation_whose_figures_differ(desk, case):
    SavedReply.objects.create(
        key="own",
        title="Own",
        text="Your refund is {refund}.",
        translations={"fr": "Votre remboursement est de {refund}, plus 50 €."},
    )
    page = Page(desk, about(case, wrote_in="fr"), desk.reviewer)
    answer = page.press("saved", saved_reply=button(page, "own"))
    assert (answer.status_code, "The translation differs" in answer.text) == (422, True)
    assert not case.messages.filter(role="staff").exists()


def test_a_lead_adds_changes_and_retires(desk, case, mine):
    lead, case = desk.browser(desk.lead), about(case, Topic.BAG)
    form = {"title": "<Belt>", "text": "Hello {first_name}.", "text_de": "Hallo {first_name}."}
    form["answers"] = ["refund", "bag"]
    assert lead.post(f"{LIST}new/", form).url == LIST
    assert lead.post(f"{LIST}new/", form).status_code == 400
    assert saved_replies.best_for(case, actor=desk.lead).english == "Hello Ada."
    assert "&lt;Belt&gt;" in lead.get(LIST).text

    form["text"] = "Goodbye {first_name}."
    refused = unescape(lead.post(f"{LIST}own-belt/edit/", form).text)
    assert "but not the German" in refused
    assert "Goodbye {first_name}." in refused
    lead.post(f"{LIST}own-belt/edit/", form | {"text_de": ""})
    in_german = saved_replies.best_for(about(case, Topic.BAG, "de"), actor=desk.lead)
    assert (in_german.english, in_german.translation) == ("Goodbye Ada.", None)

    shown = button(mine, "own-belt")
    for key in ("own-belt", "bag"):
        lead.post(f"{LIST}{key}/retire/")
    assert "no longer in use" in mine.press("saved", saved_reply=shown).text
    assert saved_replies.best_for(fresh(case), actor=desk.lead) is None
    lead.post(f"{LIST}bag/restore/")
    assert saved_replies.best_for(fresh(case), actor=desk.lead).translation.language == "de"
    assert len(logged("reply.wording_saved")) == 2


def test_a_wording_that_could_go_to_nobody_is_refused(desk):
    for text, french, problem in [
        (" ", "", "Write the reply"),
        ("Hello {name}.", "", "“{name}”, which is not a placeholder"),
        ("Hello {first_name.__class__}.", "", "not a placeholder"),
        ("Hello {first_name.", "", "not a placeholder"),
        ("x" * 4_001, "", "the most is 4,000"),
        ("See https://elsewhere.example/form.", "", "may link only"),
        ("Hello {first_name}.", "Bonjour.", "The French must have the same placeholders"),
        ("Wait 2 hours.", "Attendez 3 heures.", "The French, at “3"),
        ("Hello.\n\nGoodbye.", "Bonjour.", "one paragraph for each"),
    ]:
        with pytest.raises(Invalid, match=re.escape(problem)):
            saved_replies.save(title="T", text=text, translations={"fr": french}, actor=desk.lead)
    with pytest.raises(NotAllowed):
        saved_replies.save(title="T", text="Hello.", actor=desk.reviewer)


def test_a_starter_can_be_saved_as_it_is(desk):
    for starter in STARTERS:
        with transaction.atomic():
            words = {"text": starter.text, "translations": dict(starter.by_language)}
            saved_replies.save(key=starter.key, title=starter.title, **words, actor=desk.lead)
    assert [one.text for one in saved_replies.in_use()] == [one.text for one in STARTERS]

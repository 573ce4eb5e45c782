"""From a reviewer's decision to a case."""

import pytest
from django.urls import reverse

from agent.evaluation import from_reviews, suite
from agent.evaluation.anonymise import Anonymiser
from agent.models import MadeCase
from rebooking.core.errors import Invalid, NotAllowed, Refusal
from rebooking.core.models import Event
from review.models import Category, Review
from review.queue import claims, decisions
from tests import parties
from tests.review.helpers import drafted

PARTY = [("Zoë", "Müller-Lund"), ("Will", "O'Hare")]


def draft_for(desk, booking, text="My flight is cancelled, please rebook me"):
    desk.write(booking, text)
    desk.settle()
    return claims.waiting().get()


def test_personal_details_are_replaced_and_the_trip_is_not(desk):
    booking = desk.booking(locator="HXRTEA", passengers=[*PARTY, ("伟", "王")])
    desk.staff("reviewer", "tkowalczyk")
    disguise = Anonymiser(booking)
    for words, expected in {
        "ZOE here, zoë müller-lund": "Ada here, Ada Sample-Sample",
        "Will will come": "Bo will come",
        "ref hxr tea, or PNR Q4ZT9B": "ref K7QM2P, or PNR ZZ9ZZ9",
        "zoe.m@mail.example.org": "someone@example.com",
        "zm at gmail dot com": "someone@example.com",
        "call +44 20 7946 0958": "call 202-555-0100",
        "[card ending 4242] [passport number]": "[card ending 0000] [passport number]",
        "send it to 12 Acacia Avenue": "send it to [an address]",
        "my wife Xiomara, and Mr Brandreth": "my wife Pat, and Mr Pat",
        "tkowalczyk said so": "Pat said so",
        "B6 611 or B61234 to Charlotte at 6pm on 2027-02-09, $212.50": None,
    }.items():
        assert disguise(words) == (expected or words)
    assert "王" not in disguise("我是王伟")


@pytest.mark.parametrize(
    ("name", "words", "expected"),
    [
        (("Ivan", "Petrov"), "Иван Петров here", "Ada Sample here"),
        (("ΝΙΚΟΣ", "ΠΕΤΡΟΥ"), "Νίκος Πέτρου here", "Ada Sample here"),
        (("Will", "Day"), "this is will day", "this is Ada Sample"),
        (("Will", "Day"), "mr day can fly any day", "mr Sample can fly any day"),
    ],
)
def test_a_name_is_replaced_in_another_alphabet_and_in_small_letters(desk, name, words, expected):
    assert Anonymiser(desk.booking(passengers=[name]))(words) == expected


@pytest.mark.slow
def test_an_edit_becomes_a_case_that_the_same_draft_fails(desk, run_case, two_cases):
    desk.policy(goodwill_ceiling="20")
    desk.flight(hours=25)
    booking = desk.booking(locator="HXRTEA", passengers=PARTY)
    draft = draft_for(
        desk, booking, "Zoë here, booking HXRTEA. Please rebook us on the next flight"
    )
    [card] = desk.send(draft, "I'm sorry, Zoë. Please choose a card below.").offers.all()
    desk.accept(card)
    before, lead = suite.digest(), desk.browser(desk.lead)

    assert "Make it a case" in lead.get(reverse("review:edits")).text
    make = reverse("agent:make_a_case", args=[Review.objects.get().pk])
    assert "This is now a case" in lead.post(make, follow=True).text
    lead.post(make)
    made = MadeCase.objects.get()
    assert "It is now the case" in lead.get(reverse("review:edits")).text
    assert not any(detail in made.text.lower() for detail in ("zoë", "müller", "hare", "hxrtea"))
    assert "Zoë" not in str(Event.objects.get(kind="case.made").data)
    assert suite.digest() != before

    case = suite.current()[-1].case
    assert (case.name, case.spec) == (made.name, "2.1")
    assert case.policy["goodwill_ceiling"] == "20.00"
    [exported] = suite.read(lead.get(reverse("agent:export_cases")).text, "export")
    assert exported.case == case
    # On other flight numbers, since this database has the real ones.
    [moved] = suite.read(made.text.replace("B6 1", "B6 9"), "moved")
    faults = run_case(moved.case).faults
    assert faults
    assert all(fault.startswith("Step 1: The passenger was told “") for fault in faults)


@pytest.mark.slow
def test_a_rejection_keeps_what_led_up_to_it(desk, run_case):
    booking = desk.booking()
    desk.send(draft_for(desk, booking, "I want a refund for my cancelled flight"))
    desk.accept(booking.offers.get())
    draft = draft_for(desk, booking, "Where is my refund?")
    review = decisions.reject(draft, category=Category.OVERSIGHT, actor=desk.reviewer)
    with pytest.raises(NotAllowed):
        from_reviews.make(review, actor=desk.admin)
    with pytest.raises(Invalid):
        from_reviews.make(Review.objects.first(), actor=desk.lead)

    made = from_reviews.make(review, actor=desk.lead)
    [entry] = suite.read(made.text.replace("B6 1", "B6 9"), "moved")
    assert (entry.case.spec, len(entry.case.history)) == ("7.1", 2)
    case_run = run_case(entry.case)
    assert case_run.faults == ["Step 3: It did not hand over. Expected: yes."]
    assert "$212.50" in case_run.transcript[-1][1]


@pytest.mark.slow
def test_a_lead_amends_or_retires_a_case_and_loses_no_typing(desk, two_cases):
    desk.flight()
    draft = draft_for(desk, desk.booking())
    review = decisions.reject(draft, category=Category.SCOPE, actor=desk.reviewer)
    made, lead = from_reviews.make(review, actor=desk.lead), desk.browser(desk.lead)
    assert suite.current()[-1].written["conversation"][0]["expect"]["does_not_offer"] == ["flights"]

    def post(action, seen=1, text="", by=lead):
        return by.post(made.get_absolute_url(), {"action": action, "seen": seen, "text": text})

    mistyped = post("save", text=made.text.replace("does_not_offer", "does_not_ofer"))
    assert (mistyped.status_code, mistyped.text.count("does_not_ofer")) == (400, 2)
    assert post("save", text=made.text.replace(made.name, "bait")).status_code == 400
    assert post("retire", by=desk.browser(desk.admin)).status_code == 403
    assert post("save", text=made.text.replace("'6.2'", "'3'")).status_code == 302
    assert suite.current()[-1].case.spec == "3"
    assert post("retire").status_code == 409
    assert post("retire", seen=2).status_code == 302
    assert made.name not in [entry.name for entry in suite.current()]


@pytest.mark.slow
def test_recurring_categories_are_listed_against_the_section_to_amend(desk):
    desk.flight(seats=20)
    for category, text in [(Category.SCOPE, "Please rebook me")] * 3 + [
        (Category.SPEC, "What is your policy on checked bags when a flight is cancelled?")
    ]:
        draft = draft_for(desk, desk.booking(desk.cancelled_flight()), text)
        review = decisions.reject(draft, category=category, actor=desk.reviewer)
    assert from_reviews.spec_section_of(review) == "2.4"
    assert from_reviews.recurring_misses() == [
        from_reviews.Recurring(Category.SCOPE, "6.2 Restraint", 3)
    ]
    assert "6.2 Restraint" in desk.browser(desk.lead).get(reverse("review:edits")).text
    desk.clock.shift(from_reviews.LOOKING_BACK * 2)
    assert from_reviews.recurring_misses() == []


def test_a_divided_party_makes_no_case_in_which_everyone_is_on_every_flight(desk):
    family = desk.family()
    review = decisions.reject(drafted(desk, family), category=Category.SCOPE, actor=desk.reviewer)
    parties.agree(desk, parties.refund_for(desk, family, "Bo"))
    with pytest.raises(Refusal, match="has been divided"):
        from_reviews.make(review, actor=desk.lead)


def test_an_edit_of_only_the_translation_becomes_a_case_in_that_language(desk):
    about = {"text": "I am sorry.", "language": "es", "translation": "Lo siento un montón."}
    draft = drafted(desk, desk.booking(), **about)
    edit = {"text": draft.text, "translation": "Lo siento mucho.", "category": Category.MODEL}
    review = decisions.send(draft, **edit, actor=desk.reviewer)
    [made] = suite.read(from_reviews.make(review, actor=desk.lead).text, "made")
    assert made.case.booking.language == "es"
    assert made.case.conversation[-1].expect.does_not_mention == ["Lo siento un montón"]

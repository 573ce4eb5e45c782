"""The reply checks, against real records."""

import random

import pytest

from agent.builtin import notes, replies
from approvals.models import Voucher
from rebooking.bookings import trips
from rebooking.core.policy import ALLOWED_LINKS
from rebooking.entitlements import results
from rebooking.offers import quotes
from review import checks
from review.articles import markup
from review.checks import Backing
from review.models import Article, ArticleVersion, Draft
from tests.review.checks import labelled
from tests.world import START


@pytest.fixture
def booking(desk):
    return desk.booking(desk.cancelled_flight(number=507), party=2)


@pytest.fixture
def check(desk, booking):
    return lambda text, **backing: checks.check(
        desk.conversation(booking), text, Backing(**backing)
    )


@pytest.fixture
def found(check):
    return lambda text, **backing: {finding.kind for finding in check(text, **backing).findings}


def source(slug, version=1):
    return {"slug": slug, "version": version, "title": "", "heading": ""}


def article(slug, title, text):
    made = Article.objects.create(slug=slug)
    made.versions.create(number=1, title=title, text=text)
    return made


PETS = "A small pet may travel in the cabin for $95. Call 202 555 0100 or see pets.example.com."


def test_a_claim_rests_on_a_retrieved_article_and_its_figures(check, found):
    article("pets", "Flying with pets", PETS)
    claim, sources = "Small pets can travel in the cabin for $95.", [source("pets")]
    assert found(claim)
    report = check(claim, sources=sources)
    assert (report.findings, [citation["slug"] for citation in report.citations]) == ([], ["pets"])
    assert found(claim.replace("95", "59"), sources=sources) == {"fact", "citation"}
    assert found("Pets travel in the cabin free.", sources=sources) == {"citation"}
    assert found("A small pet may not travel in the cabin.", sources=sources) == {"citation"}
    assert found("Your refund is $95.", sources=sources) == {"fact"}


def test_an_outdated_or_retired_article_is_no_source(found):
    pets = article("pets", "Flying with pets", PETS)
    named = "See our article “Flying with pets”."
    assert (found(named), found(named, sources=[source("pets")])) == ({"citation"}, set())
    pets.versions.create(number=2, title="Flying with pets", text=PETS)
    Article.objects.filter(slug="pets").update(latest=2)
    assert found(named, sources=[source("pets")]) == {"citation"}
    assert found(named, by_staff=True) == set()
    Article.objects.filter(slug="pets").update(retired=True)
    assert found(named, sources=[source("pets", 2)], by_staff=True) == {"citation"}


def test_what_earlier_drafts_retrieved_and_looked_up_still_counts(desk, booking, found):
    article("pets", "Flying with pets", PETS)
    flight, message = desk.flight(number=88), desk.write(booking, "Hello")
    text = "B6 88 has room. Small pets can travel in the cabin."
    assert found(text) == {"fact", "citation"}
    earlier = {"sources": [source("pets")], "flights": [flight.pk], "state": Draft.State.SENT}
    message.conversation.drafts.create(answers=message, **earlier)
    assert found(text) == set()


def test_a_quotation_passes_only_word_for_word_and_with_allowed_links(found):
    article("pets", "Flying with pets", PETS)
    assert found(f"It says: “{PETS}”", sources=[source("pets")]) == {"link"}
    ALLOWED_LINKS.store(ALLOWED_LINKS.clean("pets.example.com"))
    assert found(f"It says: “{PETS}”", sources=[source("pets")]) == set()
    assert found(PETS.replace("pets.ex", "pets-ex"), sources=[source("pets")]) >= {"link"}


@pytest.mark.slow
def test_the_engines_quotations_and_fixed_wording_pass(check, found):
    versions = ArticleVersion.live().select_related("article")
    assert versions
    for version in versions:
        for heading, text in markup.passages(version.text):
            reply = replies.quotation({"title": version.title, "heading": heading, "text": text})
            report = check(reply, sources=[source(version.article.slug, version.number)])
            assert (report.findings, len(report.citations)) == ([], 1), reply
    handovers = (value for value in vars(notes).values() if isinstance(value, notes.Handover))
    fixed = [replies.PRESS_ACCEPT, replies.WHICH_DATE, results.REFUND_RIGHT]
    fixed += [results.THROUGH_AGENCY, *(handover.candidate_reply for handover in handovers)]
    assert [text for text in fixed if found(text)] == []


def test_a_right_needs_no_article_only_where_the_records_give_it(desk, found):
    text = "You are entitled to a refund. There is no charge."
    assert found(text) == set()
    running = desk.conversation(desk.booking(desk.flight()))
    assert len(checks.check(running, text, Backing()).findings) == 2


def test_true_facts_are_marked_with_their_source(desk, booking, check):
    desk.show(booking, flights=[desk.flight(number=611)])
    text = "Sorry\u200b — B6 611 leaves at twelve noon, or have $425 back ($212.50 each)."
    marked = {text[fact.start : fact.end]: fact.source for fact in check(text).facts}
    assert marked["twelve noon"].startswith("Offer: B6 611 leaves EWR Mon 8 Feb, 12:00")
    assert marked["$425"] == "Refund owed, $425.00"
    assert set(marked) == {"B6 611", "twelve noon", "$425", "$212.50"}


def test_a_delayed_flight_leaves_at_its_new_time(desk, booking, found):
    [flight] = desk.flights_of(booking)
    desk.change_flight(flight, status="delayed", estimated_departs=flight.departs.replace(hour=16))
    assert found("B6 507 was to leave at 7 am. It is delayed by 4 hours, to 11 am.") == set()
    assert found("B6 507 leaves at 7 am.") == found("B6 507 is on time.") == {"fact"}
    assert found("B6 507 is 3 hours late.") == {"fact"}
    assert found("B6 507 is cancelled.") == {"action"}


def test_a_passengers_number_may_be_turned_down_but_not_granted(desk, booking, found):
    assert found("I can't offer $900.") == {"fact"}
    desk.write(booking, "I want nine hundred dollars")
    assert (found("I can't offer $900."), found("Your refund is $900.")) == (set(), {"fact"})


def test_seats_are_held_then_booked_as_the_records_change(desk, booking, found):
    held, booked = "Seats are held on B6 611.", "You are rebooked on B6 611."
    flights = [desk.flight(number=611), desk.flight(number=612, hours=30)]
    assert found(held, flights=[flights[0].pk]) == {"action"}
    offer, _ = desk.show(booking, flights=flights)
    assert (found(held), found(booked)) == (set(), {"action"})
    desk.accept(offer)
    assert found(f"{booked} You're all set.") == set()
    assert found("You are rebooked on B6 612.") == {"action"}


@pytest.mark.slow
def test_money_is_paid_only_once_it_is(desk, found):
    booking = desk.booking()

    def passes(text):
        return not checks.check(desk.conversation(booking), text, Backing()).findings

    claims = [f"Your refund of $212.50 has been {done}." for done in ("requested", "paid")]
    assert list(map(passes, claims)) == [False, False]
    request = desk.refund(booking=booking)
    assert list(map(passes, claims)) == [True, False]
    for state, words in replies._REQUEST_STATES.items():
        type(request).objects.filter(pk=request.pk).update(state=state)
        assert passes(words.format(request="Your request for $212.50")), state
        assert passes(claims[1]) == (state == "paid")


@pytest.mark.slow
def test_another_customers_data_cannot_be_overruled_and_its_reason_tells_nothing(desk, check):
    desk.booking(locator="K7QX2M", email="zoe@example.org", passengers=[("Zoë", "van Dijk")])
    pairs = {
        "Booking K7QX2M is late.": "Booking K7QX2N is late.",
        "Ask zoe@example.org.": "Ask zed@example.org.",
        "Ask Zoe van Dijk.": "Ask Zoe Smithers.",
    }
    for theirs, nobodys in pairs.items():
        [known], [unknown] = check(theirs).findings, check(nobodys).findings
        assert (known.can_be_overruled, unknown.can_be_overruled) == (False, True)
        assert known.why == unknown.why


def test_ordinary_words_places_and_our_own_people_are_no_customers(desk, found):
    names = [("Will", "Check"), ("Fort", "Lauderdale"), ("Bo", "Okafor"), ("Maria", "Lopez")]
    desk.booking(locator="PLEASE", passengers=[*names, ("San", "Juan")])
    text = "PLEASE wait. I will check on San Juan and Fort Lauderdale for Bo Okafor."
    assert found(text) == set()
    assert found("Hello, I'm Maria Lopez.", by_staff=True) == set()
    assert found("Hello, I'm Maria Lopez.") == {"other_customer"}


def test_links_are_the_desks_own_or_allowed_and_never_look_alikes(found, settings):
    settings.DESK_URL = "https://desk.example.net"
    assert (found("See https://desk.example.net/a."), found("See example.com.")) == (
        set(),
        {"link"},
    )
    ALLOWED_LINKS.store(ALLOWED_LINKS.clean("example.com"))
    assert found("See [this](https://example.com/a).") == set()
    assert found("See ex\N{CYRILLIC SMALL LETTER A}mple.com.") == {"link"}


def test_a_noted_callback_backs_staff_and_never_the_assistant(desk, booking, found):
    text = "I will call you on 202 555 0143 at 1 pm."
    assert "promise" in found(text, by_staff=True)
    due = desk.flight(hours=1).departs
    callbacks = desk.conversation(booking).callbacks
    callbacks.create(number="+12025550143", due_at=due, author=desk.reviewer.staff)
    assert found(text, by_staff=True) == set()
    assert found(text) >= {"promise", "personal_data"}


def test_queries_do_not_grow_with_the_text(desk, booking, django_assert_max_num_queries):
    conversation = desk.conversation(booking)
    with django_assert_max_num_queries(2):
        checks.check(conversation, "Thank you. Let me check that for you.", Backing())
    text = " ".join(f"Ann Lee{chr(97 + n)} pays ${n} on B6 {n}, QX{n}Z9K." for n in range(26))
    with django_assert_max_num_queries(30):
        checks.check(conversation, text, Backing())


@pytest.mark.slow
def test_shuffled_words_never_break_it(check):
    words, chance = " ".join(text for _, text in labelled.examples()).split(), random.Random(1)
    for _ in range(60):
        text = "".join(word + chance.choice("   \n,.-") for word in chance.choices(words, k=30))
        report = check(text)
        assert all(0 <= at.start < at.end <= len(text) for at in (*report.findings, *report.facts))


def test_another_customers_email_is_theirs_in_any_capitals(desk, found):
    desk.booking(email="Zoe.Dijk@Example.org")
    assert found("Ask zoe.dijk@example.org.") == {"other_customer"}
    assert found("Ask ZOE.DIJK@EXAMPLE.ORG.") == {"other_customer"}


def test_a_time_is_read_in_the_zone_that_it_names(found):
    for true in ("7 am ET", "7 am (Eastern Time)", "4 am Pacific", "12:00 UTC", "13:00 CET"):
        assert found(f"B6 507 was to leave at {true}.") == set(), true
    for false in ("7 am PT", "7 am central time", "07:00 GMT", "4 am EST"):
        assert found(f"B6 507 was to leave at {false}.") == {"fact"}, false


def test_the_size_of_the_party_is_a_fact(found):
    assert found("I looked for the two of you.") == set()
    assert found("I looked for all three of you.") == {"fact"}


def test_nobody_foretells_a_decision_or_a_trip(found):
    assert found("Finance will approve this.") == {"promise"}
    assert found("The plane will definitely leave.") == {"promise"}
    assert found("I can't promise that Finance will approve this.") == set()
    assert found("Finance will approve or decline it.") == set()


def test_what_cannot_be_done_from_here_fails_whatever_its_verb(found):
    assert found("We'll dispatch a porter.") == {"promise"}
    assert found("We've endorsed your ticket.") == {"action"}
    assert found("We'll compare them. I've examined your ticket.") == set()


def test_another_language_has_its_figures_checked_and_is_marked_as_unread(check, found):
    german = "Ihr Flug B6 507 am Montag um 7:00 Uhr ist annulliert. Sie erhalten 425,00 $."
    assert (found(german), check(german).is_vouched_for) == (set(), False)
    for true, false in {"507": "508", "7:00": "7:10", "425": "1 425"}.items():
        assert found(german.replace(true, false)) == {"fact"}, false
    assert found(f"{german} Your refund has been paid.") == {"action"}
    [unread] = check("Thank you. Das Hotel ist leider nicht gebucht.").unverified
    assert "not in English" in unread.why


def test_staff_cannot_leave_a_models_markup_in_but_their_own_html_is_text(found):
    assert found("Keep it short.</think>Hello.", by_staff=True) == {"markup"}
    assert found("Hello, <b>Ada</b>.", by_staff=True) == set()


def test_only_staff_may_give_the_helpdesks_ticket(desk, booking, found):
    text = "Your ticket number is HD-48213."
    assert found(text, by_staff=True) == {"fact"}
    desk.conversation(booking).transfers.create(ticket="HD-48213", author=desk.reviewer.staff)
    assert (found(text, by_staff=True), found(text)) == (set(), {"fact"})
    assert found(text.replace("213", "214"), by_staff=True) == {"fact"}


def test_a_voucher_code_must_be_this_bookings(desk, booking, found):
    for code, owner in {
        "K7QX-2M9P-W4TD-H8RA": booking,
        "B3ZR-8N5H-C6VF-T2YK": desk.booking(),
    }.items():
        Voucher.objects.create(request=desk.goodwill(owner, "20"), code=code, expires_on=START)
    assert found("Your voucher code is K7QX-2M9P-W4TD-H8RA.") == set()
    assert found("Your voucher code is B3ZR-8N5H-C6VF-T2YK.") == {"fact"}


def test_a_fee_is_the_one_that_the_fare_sets(desk):
    desk.policy(fare_rule="change=75 cancel=100 back=credit cutoff=0s")
    booking = desk.booking(desk.flight(), party=2)

    def passes(text):
        return not checks.check(desk.conversation(booking), text, Backing()).findings

    assert passes(quotes.for_change(booking, trips.journey_to_change(booking)).sentence)
    assert passes(quotes.for_cancelling(booking).sentence)
    assert passes("Your change fee is $150.")
    assert passes("Your change fee is $75 each.")
    assert not passes("Your change fee is $75.")
    assert not passes("Your change fee is $160.")
    assert not passes("Your refund is $150.")
    assert not passes("There is no fee to change.")


@pytest.mark.parametrize("currency", ["PLN", "THB"])
def test_a_sum_after_its_currencys_code_is_no_reference(desk, currency):
    conversation = desk.conversation(desk.booking(fare="640.00", currency=currency))
    for written, kinds in {f"{currency}640.00": [], f"{currency}641.00": ["fact"]}.items():
        report = checks.check(conversation, f"The fare was {written}.", Backing())
        assert [finding.kind for finding in report.findings] == kinds, written


def test_an_airport_whose_code_is_a_day_or_month_is_an_airport(desk, found):
    flights = [desk.flight(number=865, route="JAN-SAT").pk]
    assert found("B6 865 flies from JAN to SAT on Monday.", flights=flights) == set()
    assert found("B6 865 flies from JAN to SAT on Friday.", flights=flights) == {"fact"}
    assert found("B6 507 was to leave on SAT.") == {"fact"}

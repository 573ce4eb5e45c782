"""What the passenger reads."""

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import strip_tags

from rebooking.entitlements import results
from rebooking.offers import money_offers
from review.models import Letter
from tests.agent.moves import passengers_side
from tests.rebooking.entitlements.helpers import in_europe, rights, shown
from tests.review.portal.mailed import body_of


def fragment(booking):
    return render_to_string("rebooking/_rights.html", {"rights": rights(booking)})


def test_the_refund_comes_first_and_each_right_has_its_rule(desk):
    text = fragment(in_europe(desk))
    parts = ["€140.00", results.REFUND_RIGHT, "Article 8", "€250.00", "Article 7", "$25.00"]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_it_promises_nothing_that_is_not_owed(desk):
    assert fragment(desk.booking(desk.flight())).strip() == ""
    assert "Our staff need to check" in fragment(in_europe(desk, cause=""))
    assert "circumstances were extraordinary" in fragment(in_europe(desk, cause="extraordinary"))
    assert "$212.50" not in fragment(desk.booking(charged_back=True))


def test_a_voucher_card_opens_with_the_right_to_a_refund(desk):
    voucher, _ = shown(money_offers.offer_care, in_europe(desk))
    card = render_to_string("rebooking/_offer.html", {"offer": voucher})
    assert card.index(results.REFUND_RIGHT) < card.index("Meal voucher")


def test_the_first_of_several_flight_cards_does_too(desk):
    booking = desk.booking()
    desk.show(booking, flights=[desk.flight(number=901), desk.flight(number=902)])
    page = passengers_side(desk, booking)
    at_the_top, first_card, second_card = page.split('<article class="offer')[1:4]
    for card in (at_the_top, first_card):
        assert card.index(results.REFUND_RIGHT) < card.index(" 901")
    assert results.REFUND_RIGHT not in second_card.split("</article>")[0]


def test_the_page_states_the_right_once_while_the_notice_keeps_it_for_the_mail(live):
    booking = live.booking()
    live.settle()
    conversation = live.conversation(booking)
    page = live.passenger_browser(booking).get(reverse("review:passenger", args=[conversation.pk]))
    assert (page.text.count(results.REFUND_RIGHT), "is cancelled." in page.text) == (1, True)
    assert "If you choose nothing" in page.text
    assert results.REFUND_RIGHT in conversation.messages.get().text


def test_the_mail_names_the_trouble_and_the_automatic_refund_until_they_choose(live):
    def mail():
        return body_of(live.conversation(booking))

    booking = live.booking()
    live.settle()
    parts = [
        "from Newark (EWR) to Fort Lauderdale (FLL) on Mon 8 Feb is cancelled.",
        results.REFUND_RIGHT,
        "choose nothing",
    ]
    places = [mail().index(part) for part in parts]
    assert places == sorted(places)

    live.accept(*shown(money_offers.offer_refund, booking))
    assert [part for part in parts if part in mail()] == parts[:1]  # That notice is still unseen.
    Letter.objects.all().delete()
    assert [part for part in parts if part in mail()] == []


def test_a_flight_card_dates_what_it_replaces(desk):
    booking = desk.booking()
    desk.show(booking, flights=[desk.flight(hours=48)])
    page = strip_tags(passengers_side(desk, booking))
    assert f"Free, in place of {booking.segments.get().flight.code} on Mon 8 Feb." in page
    assert "other flights stay" not in page


def test_the_api_carries_the_right_with_every_offer_but_the_refund(desk):
    booking = desk.booking()
    desk.show(booking, flights=[desk.flight()], refund=True)
    body = desk.api().get(f"/api/v1/conversations/{desk.conversation(booking).pk}/").json()
    told = {offer["kind"]: offer["refund_right"] for offer in body["messages"][-1]["offers"]}
    assert told == {"itinerary": results.REFUND_RIGHT, "refund": ""}

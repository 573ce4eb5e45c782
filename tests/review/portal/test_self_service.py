"""Passengers serving themselves, with no draft and no review."""

from datetime import date

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from agent.models import Turn
from approvals import receipts
from rebooking.core.actors import PASSENGER
from rebooking.core.errors import Refusal
from rebooking.core.models import RecordedResponse
from rebooking.entitlements.results import REFUND_RIGHT
from rebooking.models import Hold, Offer
from rebooking.offers import itinerary_offers, waivers
from review import drafts
from review.models import Draft
from review.portal import flight_buttons, self_service
from review.portal.flight_buttons import DepartureTime
from review.queue import intake
from tests.rebooking.entitlements.helpers import in_europe
from tests.review.portal.test_passenger_page import submit
from tests.review.portal.test_what_is_shown import whole_database
from tests.world import fresh

JSON = "application/json"
PNG = b"\x89PNG\r\n\x1a\n"


def cards(booking):
    return list(booking.offers.filter(state="shown"))


def offered(booking):
    return [leg.flight for offer in cards(booking) for leg in offer.legs.all()]


def held():
    return [hold.flight for hold in Hold.objects.filter(state="held").order_by("id")]


def visit(desk, booking):
    """A function that presses a button of the booking's page, and gives the page that follows."""
    browser, page = desk.passenger_browser(booking), f"/trip/{desk.conversation(booking).pk}/"

    def press(button="", **form):
        return browser.post(f"{page}{button}/", form, follow=True) if button else browser.get(page)

    return press


@pytest.fixture
def press(desk, booking):
    return visit(desk, booking)


class TestFlights:
    @pytest.mark.slow
    def test_they_read_their_rights_and_rebook_with_plain_forms(self, desk, booking, flight):
        browser = Client(enforce_csrf_checks=True)
        shown = submit(browser, browser.get("/"), "/", locator=booking.locator, last_name="Okafor")
        order = [shown.text.index(text) for text in ("is cancelled", REFUND_RIGHT, ">Accept<")]
        assert order == sorted(order)

        shown = submit(browser, shown, "flights/")
        assert (held(), desk.flights_of(booking) == [flight]) == ([flight], False)
        submit(browser, shown, "accept/")

        assert desk.flights_of(booking) == [flight]
        assert (Draft.objects.count(), Turn.objects.count()) == (0, 0)

    @pytest.mark.slow
    def test_a_day_and_a_time_are_by_the_airports_clock(self, desk, press, booking):
        morning, noon, late, tuesday = (desk.flight(hours=hours) for hours in (21, 24, 35, 45))
        for form, expected in [
            ({"day": "2027-02-08", "time_of_day": "morning"}, [morning]),
            ({"time_of_day": "afternoon"}, [noon]),
            ({"day": "2027-02-08", "time_of_day": "evening"}, [late]),
            ({"day": "2027-02-09"}, [tuesday]),
        ]:
            assert "comes nearest" not in press("flights", **form).text
            assert offered(booking) == held() == expected

        shown = press("flights", day="2027-02-09", time_of_day="evening")
        assert "No flight with seats leaves on Tue 9 Feb in the evening" in shown.text
        assert tuesday in offered(booking)

    @pytest.mark.slow
    def test_declined_flights_give_way_to_others_unless_their_day_is_named(
        self, desk, press, booking
    ):
        monday = [desk.flight(hours=hours) for hours in (21, 22, 23)]
        tuesday = desk.flight(hours=45)

        def decline_all_and_look(**when):
            for card in cards(booking):
                press(f"offers/{card.pk}/decline")
            press("flights", **when)
            return offered(booking)

        found = [decline_all_and_look() for _ in range(3)]
        assert found == [monday, [tuesday], monday]
        assert decline_all_and_look(day="2027-02-09") == [tuesday]

    def test_a_trip_weeks_away_is_not_moved_to_today(self, desk, flight):
        booking, that_day = desk.booking(desk.cancelled_flight(hours=500)), desk.flight(hours=503)
        visit(desk, booking)("flights")
        assert offered(booking) == [that_day]

    def test_it_says_when_there_is_nothing_and_finds_a_connection(self, desk, press, booking):
        assert "No flight to Fort Lauderdale has seats" in press("flights").text
        legs = [desk.flight(route="EWR-ATL"), desk.flight(hours=28, route="ATL-FLL")]
        assert "Change planes in Atlanta" in press("flights").text
        assert offered(booking) == legs

    def test_bad_input_is_refused_with_the_cause(self, press, booking, flight):
        for form, says in [
            ({"day": "2027-02-06"}, "from today, Sun 7 Feb"),
            ({"day": "9999-12-31"}, "up to a year"),
            ({"day": "02/03/2027"}, "Day: “02/03/2027” could be two different days"),
            ({"time_of_day": "<b>"}, "Time of day"),
            ({"journey": 10**30}, "has changed"),
        ]:
            shown = press("flights", **form)
            assert (shown.status_code, says in shown.text) == (400, True)
        assert not booking.offers.exists()

    @pytest.mark.slow
    def test_pressing_again_adds_nothing_and_extends_nothing(self, desk, press, booking, flight):
        press("flights")
        [card] = cards(booking)
        desk.wait(minutes=10)
        assert "Nothing has changed" in press("flights").text
        assert fresh(card).expires_at == card.expires_at

        desk.wait(minutes=30)
        press("flights")
        assert (cards(booking), booking.offers.count(), held()) == ([card], 1, [flight])
        assert booking.conversation.messages.filter(text__contains="we found").count() == 1

    @pytest.mark.slow
    def test_hammering_hoards_no_seats_and_blocks_no_refund(self, desk, press, booking):
        for hours in (24, 48):
            desk.flight(hours=hours)
        codes = [press("flights", day=f"2027-02-0{8 + at % 2}").status_code for at in range(11)]
        assert codes == [200] * 10 + [429]
        assert (len(held()), len(cards(booking)), booking.offers.count()) == (1, 1, 10)
        assert press("refund").text.partition('"thread">')[2].count('class="offer ') == 2

    def test_looking_around_keeps_the_seat_that_staff_set_aside(self, desk, press, booking, flight):
        [theirs] = desk.show(booking, flights=[flight])
        later = [desk.flight(hours=hours, seats=99) for hours in (45, 46, 47)]
        assert "still held" in press("flights", day="2027-02-09").text
        assert (offered(booking), fresh(theirs).is_held) == ([flight, *later[:2]], True)

    def test_no_thanks_frees_the_seat(self, desk, passenger, page, press, flight):
        [theirs] = desk.show(desk.booking(), flights=[desk.flight(hours=30)])
        assert press(f"offers/{theirs.pk}/decline").status_code == 404
        submit(passenger, press("flights", time_of_day="afternoon"), "decline/")
        assert flight not in held()

    def test_a_seat_lost_after_the_search_is_searched_for_again(
        self, conversation, flight, monkeypatch
    ):
        real, refusals = itinerary_offers.offer_itineraries, [Refusal("Full.", code="no_seats")]

        def full_once(*arguments, **options):
            if refusals:
                raise refusals.pop()
            return real(*arguments, **options)

        monkeypatch.setattr(itinerary_offers, "offer_itineraries", full_once)
        flight_buttons.find_flights(conversation, DepartureTime(), None, actor=PASSENGER)
        assert held() == [flight]

    def test_a_child_alone_goes_to_staff_once(self, press, booking, conversation, flight):
        booking.passengers.update(unaccompanied=True)
        press("flights")
        assert "child who travels alone" in press("flights").text
        assert (conversation.handovers.get().reason, cards(booking)) == ("special_care", [])


class TestWhileTheyWait:
    def test_they_keep_their_place_in_the_inbox(self, desk, press, booking, conversation, flight):
        press("person")
        since = fresh(conversation).waiting_since
        desk.wait(minutes=1)
        press("flights")
        desk.accept(cards(booking)[0])
        assert (fresh(conversation).state, fresh(conversation).waiting_since) == (
            "with_staff",
            since,
        )

    def test_a_draft_that_they_do_not_disturb_stays(self, desk, press, booking, draft):
        press("refund")
        assert (fresh(draft).state, len(desk.send(draft).offers.all())) == ("waiting", 1)

    def test_one_whose_cards_they_displace_is_written_again_in_its_place(
        self, desk, press, booking, flight, draft
    ):
        desk.clock.shift(60)
        press("flights")
        assert (fresh(draft).state, held()) == ("superseded", [flight])
        assert Turn.objects.get(outcome="").message == draft.answers

        successor = drafted_again(draft)
        assert (successor.state, successor.waiting_since) == ("waiting", draft.waiting_since)

    @pytest.mark.slow
    def test_under_the_kill_switch_it_works_and_money_goes_to_finance(
        self, desk, press, booking, flight
    ):
        desk.policy(kill_switch="on")
        press("flights"), press("refund")
        assert offered(booking) == [flight]
        assert desk.accept(cards(booking)[-1]).refund_request.state == "awaiting_approval"


def drafted_again(draft):
    successor = drafts.store(draft.answers, "Is there anything else?", [])
    intake.admit(successor.pk)
    return fresh(successor)


class TestMoney:
    @pytest.mark.slow
    def test_a_refund_takes_one_card_and_meets_the_line(self, desk):
        for fare, state in [("400.00", "in_veto_window"), ("400.01", "awaiting_approval")]:
            press = visit(desk, booking := desk.booking(fare=fare))
            press("refund"), press("refund")
            assert not booking.refund_requests.exists()
            assert desk.accept(booking.offers.get()).refund_request.state == state

            again = press("refund")
            assert (again.status_code, "Take a refund" in again.text) == (409, False)
            assert not desk.conversation(booking).handovers.exists()

    @pytest.mark.slow
    def test_compensation_and_vouchers_are_claimed_once_and_only_by_choice(self, desk):
        press = visit(desk, booking := in_europe(desk))
        assert "Claim compensation" in press().text
        for button in ("compensation", "care", "compensation", "care"):
            press(button)
        compensation, *vouchers = booking.offers.all()
        assert str(compensation.amount) == "€250.00"
        assert ({voucher.kind for voucher in vouchers}, vouchers[0].ground) == ({"voucher"}, "meal")
        assert len({voucher.ground for voucher in vouchers}) == len(vouchers)
        assert not booking.refund_requests.exists()

        desk.accept(compensation)
        assert press("compensation").status_code == 409

    def test_what_is_not_owed_is_not_offered(self, desk):
        press = visit(desk, booking := desk.booking(desk.flight()))
        assert not any(label in press().text for label in ("Take a refund", "Claim ", "voucher"))
        assert {press(button).status_code for button in ("compensation", "care", "ruling")} == {409}
        assert not booking.offers.exists()

    def test_an_open_question_goes_to_staff_in_words_for_them_alone(self, desk):
        press = visit(desk, booking := in_europe(desk, cause=""))
        assert "Ask what I am owed" in press().text
        shown = press("compensation")
        handover = desk.conversation(booking).handovers.get()
        assert (handover.reason, handover.note in shown.text) == ("rights", False)
        assert "A person needs to check" in press("ruling").text

    @pytest.mark.slow
    def test_expenses_need_a_sound_receipt_and_finance(self, desk, press, booking):
        def claim(content, amount="18.40", **more):
            receipt = SimpleUploadedFile("receipt.png", content)
            return press("expenses", amount=amount, what_for="<i>Taxi", receipt=receipt, **more)

        for refused, says in [
            (claim(b"<svg onload=alert(1)>"), "PDF, PNG or JPEG"),
            (claim(PNG + bytes(receipts.MAX_BYTES)), "over 5 MB"),
            (claim(PNG, currency="ABC"), "not a currency"),
            (claim(PNG, amount="-5"), "not an amount"),
            (press("expenses", amount="5", what_for="<i>Taxi"), "Receipt: This field is required"),
        ]:
            assert (refused.status_code, says in refused.text) == (400, True)
            assert 'value="&lt;i&gt;Taxi"' in refused.text
        assert not booking.offers.exists()

        assert claim(PNG, "18,40", currency="eur").status_code == 200
        claim(PNG, currency="eur")
        assert str(booking.offers.get().amount) == "€18.40"
        assert desk.accept(booking.offers.get()).refund_request.state == "awaiting_approval"
        codes = [
            claim(PNG + bytes(at + 1)).status_code for at in range(self_service.MAX_EXPENSE_CLAIMS)
        ]
        assert codes[-2:] == [200, 409]


class TestATripThatIsNotDisrupted:
    @pytest.fixture
    def booking(self, desk):
        return desk.booking(desk.flight(hours=19))

    def test_a_fee_goes_to_staff_with_the_quote(self, desk, press, booking, conversation, flight):
        desk.policy(fare_rule="change=75 cancel=100 back=credit cutoff=0")
        assert "Changing this trip costs $75.00" in press().text
        press("flights", day="2027-02-08"), press("refund")
        change, cancel = conversation.handovers.filter(reason="change_costs")
        assert "on Mon 8 Feb. Changing this trip costs $75.00" in change.note
        assert ("leaves $112.50" in cancel.note, booking.offers.exists()) == (True, False)

    def test_a_free_fare_is_changed_or_cancelled(self, desk, press, booking, flight):
        desk.policy(fare_rule="change=0 cancel=0 back=refund cutoff=0")
        press("flights"), press("refund")
        change, cancel = cards(booking)
        assert (change.ground, str(cancel)) == ("fare_rules", "Refund of $212.50")
        desk.accept(change)
        assert desk.flights_of(booking) == [flight]

    def test_a_waiver_makes_it_free_until_its_last_day(self, desk, press, booking, flight):
        day, too_late = date(2027, 2, 8), desk.flight(hours=96)
        days = {"first_day": day, "last_day": day, "rebook_by": date(2027, 2, 9)}
        waivers.publish(name="Snow", airports="EWR", **days, actor=desk.lead)
        press("flights")
        assert (offered(booking), cards(booking)[0].ground) == ([flight], "waiver")
        press("flights", day=too_late.local_departs.date())
        assert booking.conversation.handovers.get().reason == "change_costs"


class TestTheApi:
    @pytest.fixture
    def post(self, desk, conversation):
        api = desk.api()

        def send(what, body, content_type=JSON):
            route, once = f"/api/v1/conversations/{conversation.pk}/", {"Idempotency-Key": what}
            kind = {"content_type": content_type} if content_type else {}
            return api.post(f"{route}{what}/", body, headers=once, **kind)

        return send

    @pytest.mark.slow
    def test_it_lists_the_choices_and_makes_the_offers(self, desk, post, conversation, flight):
        choices = desk.api().get(f"/api/v1/conversations/{conversation.pk}/choices/").json()
        [journey] = choices["journeys"]
        assert (choices["refund"]["amount"], journey["trouble"]) == ("212.50", "cancelled")

        body = {"journey": journey["id"], "day": "2027-02-08", "time_of_day": "afternoon"}
        first, replayed = (post("flights", body).json() for _ in range(2))
        [card], [refund] = first["offers"], post("refund", {}).json()["offers"]
        assert (first, first["text"].startswith(REFUND_RIGHT)) == (replayed, True)
        assert post(f"offers/{card['id']}/decline", {}).json()["state"] == "withdrawn"
        assert desk.redeem(refund["token"]).acceptance.offer.kind == "refund"
        assert RecordedResponse.objects.count() == 3
        assert not any(offer["token"][-40:] in whole_database() for offer in (card, refund))

    def test_it_takes_a_receipt_larger_than_a_json_body_once(self, post):
        def claim(content):
            receipt = SimpleUploadedFile("receipt.png", content)
            return post("expenses", {"amount": "9", "what_for": "Soup", "receipt": receipt}, None)

        assert [claim(PNG + bytes(10**6)).status_code for _ in range(2)] == [201, 201]
        assert claim(PNG).json()["code"] == "idempotency_key_reused"
        assert Offer.objects.get().ground == "expenses"

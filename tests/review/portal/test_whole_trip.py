"""Cards and holds that take the rest of the trip into account, and the passenger's clock."""

import pytest

from review.conversations import party_wording
from tests.review.portal.test_next_flight import top
from tests.review.portal.test_party_cards import cards_on, words
from tests.review.portal.test_self_service import cards, held, visit


def test_a_card_shows_the_onward_flight_that_is_kept(desk):
    onward = desk.flight(route="BOS-FLL", hours=25)
    booking = desk.booking(desk.cancelled_flight(route="EWR-BOS"), onward)
    desk.flight(route="EWR-BOS", hours=20)
    for card in cards_on(visit(desk, booking)("flights").text):
        assert f"4:00 pm FLL Mon 8 Feb You keep your seat on {onward.name}." in card
    assert len(cards(booking)) == 1


@pytest.mark.parametrize(("hours", "warns"), [(43.75, True), (41, False)])
def test_an_outbound_that_lands_just_before_the_return_has_a_warning(desk, hours, warns):
    booking = desk.booking(desk.cancelled_flight(), desk.flight(route="FLL-EWR", hours=48))
    desk.flight(hours=hours)
    page = visit(desk, booking)("flights")
    assert ("Fort Lauderdale only 1 hour 15 minutes before" in top(page)) == warns
    assert bool(party_wording.card_notes(cards(booking)[0])) == warns


@pytest.mark.parametrize(("hours", "warns"), [(6, True), (29.5, False)])
def test_a_flight_that_leaves_much_earlier_has_a_warning(desk, hours, warns):
    booking = desk.booking(desk.cancelled_flight(hours=30))
    desk.flight(hours=hours)
    card = top(visit(desk, booking)())
    assert ("Accept" in card, "earlier than the flight that you booked" in card) == (True, warns)


class TestBothDirectionsBroken:
    @pytest.fixture
    def search(self, desk):
        lost = [desk.cancelled_flight(), desk.cancelled_flight(route="FLL-EWR", hours=100)]
        self.booking = desk.booking(*lost)
        press = visit(desk, self.booking)
        return lambda at: press("flights", journey=self.booking.current_segments()[at].pk)

    def test_each_keeps_its_scarce_seat_even_when_the_other_is_accepted(self, desk, search):
        out, back = desk.flight(seats=1), desk.flight(route="FLL-EWR", hours=102, seats=1)
        search(0)
        search(1)
        assert held() == [out, back]
        for offer in cards(self.booking):
            desk.accept(offer)
        assert desk.flights_of(self.booking) == [out, back]

    def test_only_a_last_choice_gives_way_to_the_limit_of_three(self, desk, search):
        out = [desk.flight(hours=hours) for hours in (22, 23, 24)]
        back = desk.flight(route="FLL-EWR", hours=102)
        search(0)
        search(1)
        assert held() == [*out[:2], back]
        assert len(cards(self.booking)) == 4

    def test_a_return_that_no_longer_follows_the_new_outbound_is_withdrawn(self, desk, search):
        desk.flight(hours=95)
        desk.flight(route="FLL-EWR", hours=90)
        search(0)
        search(1)
        outbound, _ = cards(self.booking)
        desk.accept(outbound)
        assert (cards(self.booking), held()) == ([], [])


@pytest.mark.parametrize(("seats", "both"), [(7, True), (6, False)])
def test_a_sooner_division_is_held_too_unless_seats_together_are_scarce(desk, seats, both):
    booking = desk.booking(party=4)
    apart = [desk.flight(hours=22, seats=2), desk.flight(hours=23, seats=2)]
    together = desk.flight(hours=40, seats=seats)
    visit(desk, booking)("flights")
    assert held() == ([together, *apart] if both else [together])


@pytest.mark.parametrize(
    ("languages", "clock"),
    [
        ("en-GB,en;q=0.9", "14:00"),
        ("it", "14:00"),
        ("nl-NL,en-US;q=0.8", "14:00"),
        ("en-US,de;q=0.5", "2:00 pm"),
        ("*", "2:00 pm"),
        ("../x", "2:00 pm"),
        ("", "2:00 pm"),
    ],
)
def test_cards_and_notices_follow_the_browser_s_clock(desk, booking, languages, clock):
    desk.accept(desk.show(booking, flights=[desk.flight(hours=26)])[0])
    browser, path = desk.passenger_browser(booking), f"/trip/{desk.conversation(booking).pk}/"
    page = words(browser.get(path, headers={"Accept-Language": languages}).text)
    assert f"{clock} EWR" in page
    assert f"Mon 8 Feb, {clock} EST" in page

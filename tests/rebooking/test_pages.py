import pytest
from django.utils.html import escape

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def staff(desk):
    return desk.browser(desk.reviewer)


@pytest.fixture
def ada(desk):
    desk.booking(locator="OTHER1", passengers=[("Bo", "Smith")])
    return desk.booking(locator="K7QX2M", passengers=[("Ada", "de la Peña")])


def test_a_whole_reference_goes_straight_to_its_booking(staff, ada):
    assert staff.get("/bookings/", {"q": " k7q-x2m "}).url == "/bookings/K7QX2M/"


@pytest.mark.slow
@pytest.mark.parametrize("query", ["k7q", "DE LA PENA", "dela", "ada de la", "K7QX2M@example.com"])
def test_a_booking_is_found_by_part_of_its_reference_a_name_or_an_address(staff, ada, query):
    assert list(staff.get("/bookings/", {"q": query}).context["page"]) == [ada]


@pytest.mark.slow
@pytest.mark.parametrize("query", ["nobody", "%", "_", "bo de la", MARKUP])
def test_a_search_that_finds_nothing_says_so(staff, ada, query):
    assert f"Nothing matches “{escape(query)}”" in staff.get("/bookings/", {"q": query}).text


def test_an_unknown_booking_has_no_page(staff):
    assert staff.get("/bookings/NOSUCH/").status_code == 404


def test_a_bookings_history_is_whole_in_order_and_its_own(desk, staff, booking, flight):
    desk.change_flight(*desk.flights_of(booking), cause="extraordinary")
    desk.accept(*desk.show(booking, flights=[flight]))
    desk.refund()

    history = staff.get(booking.get_absolute_url()).context["history"]
    assert [event.kind for event, _ in history] == [
        "booking.received",
        "flight.changed",
        "conversation.opened",
        "conversation.handed_to_staff",
        "conversation.assigned",
        "offer.made",
        "seats.held",
        "staff.replied",
        "offer.shown",
        "offer.accepted_by_token",
        "booking.rebooked",
        "notice.posted",
    ]

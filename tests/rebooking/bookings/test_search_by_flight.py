"""Staff can find the bookings on a flight."""


def test_by_its_number_on_any_day_or_on_one(desk):
    monday, tuesday = desk.flight(number=486), desk.flight(number=486, hours=48)
    first, second = desk.booking(monday), desk.booking(tuesday)
    desk.booking(desk.flight(number=486, carrier="UA"))
    browser = desk.browser(desk.reviewer)

    def found(**query):
        return list(browser.get("/bookings/", query).context["page"])

    for typed in ("B6 486", "b6486", "JBU 0486"):
        assert found(q=typed) == [first, second]
    assert found(q="B6 486", day="2027-02-09") == found(day="2027-02-09") == [second]
    assert found(q="B6 48") == []
    assert "Enter a valid date" in browser.get("/bookings/?q=B6+486&day=soon").text

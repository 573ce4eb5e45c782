"""The lists, their order, and taking the next."""

from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from review.conversations import urgency
from review.inbox import casework, ownership
from tests.review.inbox.helpers import Page, owner, waiting
from tests.world import START, fresh


def listed(browser, tray="all"):
    return list(browser.get(f"/review/inbox/?tray={tray}").context["rows"])


def leaving_in(desk, hours):
    conversation = waiting(desk, desk.booking(desk.cancelled_flight(hours=hours)))
    desk.clock.shift(60)
    return conversation


def test_imminent_departures_come_first_then_the_soonest_flight(desk, reviewer):
    answered, longest, shorter, soon, sooner = (leaving_in(desk, h) for h in (1, 30, 30, 9, 1))
    Page(desk, answered, desk.lead).press("answer", text="Hello.")
    in_order = [sooner, soon, longest, shorter]

    assert listed(reviewer) == [*in_order, answered]
    assert [ownership.ahead_of(conversation) for conversation in in_order] == [0, 1, 2, 3]
    taken = [reviewer.post("/review/inbox/next/").url for _ in range(5)]
    assert taken == [
        *(conversation.get_absolute_url() for conversation in in_order),
        "/review/inbox/",
    ]
    assert {owner(conversation) for conversation in in_order} == {"reviewer"}


def test_each_tray_holds_its_own(desk, reviewer):
    old = waiting(desk)
    desk.wait(minutes=21)
    mine, leads, free = (waiting(desk) for _ in range(3))
    ownership.take(mine, actor=desk.reviewer)
    ownership.take(leads, actor=desk.lead)
    desk.write(desk.booking(), "This one is with the assistant.")

    assert {tray: listed(reviewer, tray) for tray in [*ownership.Tray.values, "nonsense"]} == {
        "mine": [mine],
        "unassigned": [old, free],
        "escalated": [old],
        "all": [old, mine, leads, free],
        "nonsense": [old, mine, leads, free],
    }


def test_the_order_follows_flights_that_move_leave_or_are_offered(desk):
    flight = desk.flight(hours=30)
    moved, left, offered = waiting(desk, desk.booking(flight)), leaving_in(desk, 1), waiting(desk)
    desk.change_flight(flight, departs=START + timedelta(hours=29))
    shown = desk.show(offered.booking, flights=[desk.flight(hours=5)])
    desk.write(offered.booking, "Is there a window seat?")
    desk.policy(hold_time="4h")
    desk.clock.shift(timedelta(hours=2))
    ownership.refresh_departures()

    expected = [START + timedelta(hours=29), None, START + timedelta(hours=5)]
    assert [fresh(conversation).departs for conversation in (moved, left, offered)] == expected
    assert urgency.next_departure(offered.booking, shown) == expected[2]
    with CaptureQueriesContext(connection) as queries:
        ownership.refresh_departures()
    assert len(queries) == 1


def test_more_work_takes_no_more_queries(desk, reviewer, case):
    def add_work():
        ownership.take(waiting(desk), actor=desk.lead)
        desk.write(case.booking, "Hello?")
        casework.add_note(case, f"A note at {timezone.now()}.", actor=desk.lead)
        due_at = timezone.now() + timedelta(hours=1)
        casework.add_callback(case, number="212 555 0142", due_at=due_at, actor=desk.lead)

    def count_queries():
        with CaptureQueriesContext(connection) as queries:
            reviewer.get("/review/inbox/")
            reviewer.get(case.get_absolute_url())
        return len(queries)

    add_work()
    with_one = count_queries()
    for _ in range(3):
        add_work()
    assert count_queries() == with_one


def test_an_auditor_reads_and_is_offered_no_button(desk, case):
    page = Page(desk, case, desk.auditor)
    assert "Please help." in page.read()
    assert 'form="answer" formaction' not in page.read()
    assert page.press("save", text="Hello").status_code == 403
    assert page.browser.post("/review/inbox/next/").status_code == 403

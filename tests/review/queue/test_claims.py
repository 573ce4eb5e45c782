"""The queue's order, whose a draft is, and what becomes of an edit."""

import pytest

from rebooking.core.errors import NotAllowed
from review import drafts
from review.models import Draft
from review.queue import claims
from tests.review.helpers import DRAFT, drafted, press
from tests.world import fresh


def shown(browser):
    return browser.get("/review/next/").context.get("draft")


def keep(browser, draft, text=None, *, active=True):
    form = {"text": text or DRAFT, "is_changed": bool(text), "is_active": active}
    return browser.post(f"{draft.get_absolute_url()}keep/", form).json()


@pytest.fixture
def colleague(desk):
    return desk.browser(desk.lead)


def test_imminent_departures_come_first_and_then_the_longest_wait(desk):
    def waiting(cancelled, *offered):
        desk.clock.shift(60)
        booking = desk.booking(desk.cancelled_flight(hours=cancelled))
        return drafted(desk, booking, *(desk.flight(hours=hours) for hours in offered))

    oldest, long_gone, sooner = waiting(30), waiting(-2), waiting(4)
    imminent, offered_a_flight_soon = waiting(2.5), waiting(30, 2)
    expected = [offered_a_flight_soon, imminent, oldest, long_gone, sooner]

    assert list(claims.in_order()) == expected
    people = [desk.staff("reviewer", f"number{number}") for number in range(6)]
    taken = [claims.take_next(actor=person) for person in people]
    assert taken == [*(draft.pk for draft in expected), None]


def test_a_draft_moves_up_as_its_flight_draws_near(desk):
    first = drafted(desk, desk.booking())
    second = drafted(desk, desk.booking(desk.cancelled_flight(hours=4)))
    before = list(claims.in_order())
    desk.wait(minutes=61)
    assert (before, list(claims.in_order())) == ([first, second], [second, first])


def test_each_reviewer_gets_their_own_draft_and_keeps_it(desk, reviewer, colleague, draft):
    second = drafted(desk, desk.booking())
    assert [shown(browser) for browser in (reviewer, colleague, reviewer)] == [draft, second, draft]
    third = desk.browser(desk.staff("reviewer", "third"))
    assert "Colleagues have the 2 drafts" in third.get("/review/next/").text


def test_nobody_else_decides_or_overwrites_a_claimed_draft(reviewer, colleague, draft):
    keep(reviewer, draft, "Mine.")
    refused = press(colleague, draft, "send", "Theirs.")

    assert (refused.status_code, fresh(draft).state, fresh(draft).edit) == (409, "waiting", "Mine.")
    assert "reviewer has this draft now" in refused.text
    assert "Theirs." in refused.text
    assert keep(colleague, draft, "Theirs.")["is_saved"] is False


@pytest.mark.parametrize("is_at_work", [True, False])
def test_a_draft_returns_only_if_its_reviewer_goes_quiet(
    desk, reviewer, colleague, draft, is_at_work
):
    shown(reviewer)
    for _ in range(2):
        desk.wait(seconds=70)
        keep(reviewer, draft, active=is_at_work)
    assert shown(colleague) == (None if is_at_work else draft)
    assert bool(keep(reviewer, draft)["problem"]) != is_at_work


def test_an_edit_passes_to_the_next_reviewer(desk, reviewer, colleague, draft):
    keep(reviewer, draft, "Half a thought")
    desk.wait(minutes=3)
    page = colleague.get("/review/next/").text
    assert "Half a thought</textarea>" in page
    assert "Edited by reviewer" in page


def test_opening_another_draft_or_putting_one_back_frees_it(desk, reviewer, colleague, draft):
    second = drafted(desk, desk.booking())
    shown(reviewer)
    reviewer.get(second.get_absolute_url())
    assert shown(colleague) == draft
    press(reviewer, second, "put-back")
    assert fresh(second).holder is None


def test_an_auditor_looks_without_claiming(desk, reviewer, draft):
    assert [shown(desk.browser(desk.auditor)), shown(reviewer)] == [draft, draft]


def test_a_superseded_draft_s_edit_is_beside_its_successor(desk, reviewer, booking, draft):
    shown(reviewer)
    successor = drafted(desk, booking, asking="And my bags?")
    assert "written again" in keep(reviewer, draft, "My careful edit")["problem"]

    page = reviewer.get("/review/next/")
    assert page.context["draft"] == successor
    assert "My careful edit" in page.text


@pytest.mark.parametrize("which", ["booked", "offered"])
def test_a_change_to_its_flight_supersedes_a_draft_and_its_place_is_kept(
    desk, reviewer, booking, flight, draft, which, script
):
    desk.clock.shift(60)
    later = drafted(desk, desk.booking())
    changed = flight if which == "offered" else desk.flights_of(booking)[0]
    desk.change_flight(changed, status="delayed")

    desk.settle()
    assert fresh(draft).state == "superseded"
    assert press(reviewer, draft, "send").status_code == 409
    script("Thank you for waiting.")
    desk.settle()
    assert [queued.conversation for queued in claims.in_order()] == [
        draft.conversation,
        later.conversation,
    ]


def test_a_change_of_seats_alone_or_of_another_flight_does_not(desk, flight, draft):
    desk.change_flight(flight, seats_free=5)
    desk.change_flight(desk.flight(), status="cancelled")
    desk.settle()
    assert fresh(draft).state == "waiting"


def test_only_the_contact_centre_claims_or_edits(desk, draft):
    with pytest.raises(NotAllowed):
        claims.take_next(actor=desk.auditor)
    with pytest.raises(NotAllowed):
        claims.take(draft, actor=desk.auditor)
    with pytest.raises(NotAllowed):
        claims.save_edit(draft, "Mine.", actor=desk.auditor)


def test_nobody_puts_back_a_colleague_s_draft(desk, reviewer, colleague, draft):
    shown(reviewer)
    press(colleague, draft, "put-back")
    assert fresh(draft).holder == desk.reviewer.staff


def test_a_tab_left_open_on_a_sent_draft_changes_nothing(desk, reviewer, draft):
    press(reviewer, draft, "send")
    second = drafted(desk, desk.booking())
    shown(reviewer)
    assert keep(reviewer, draft, "Too late.")["is_saved"] is False
    assert (fresh(draft).edit, fresh(second).holder) == ("", desk.reviewer.staff)


def test_a_flight_that_was_only_looked_up_is_checked_on_sending(desk, reviewer, draft):
    desk.policy(undo_time="5s")
    asked_about = desk.flight()
    Draft.objects.update(flights=[asked_about.pk])
    desk.change_flight(asked_about, status="cancelled")
    assert "writing a new one" in press(reviewer, draft, "send").text


def test_a_periodic_job_that_comes_too_late_does_not_wake_the_assistant(reviewer, draft):
    press(reviewer, draft, "reject")
    drafts.redraft(draft)
    assert fresh(draft.conversation).is_with_staff


@pytest.mark.parametrize(("hours", "is_flagged"), [(2, True), (30, False)])
def test_a_draft_s_page_names_the_flight_only_when_it_is_soon(desk, reviewer, hours, is_flagged):
    drafted(desk, desk.booking(desk.flight(hours=hours)))
    assert ("Flight in" in reviewer.get("/review/next/").text) == is_flagged

"""Whatever goes wrong on the way to the passenger, somebody hears of it."""

import pytest

from rebooking.config import periodic_jobs
from review import checks, door, drafts, sampling
from review.queue import intake
from tests.review.helpers import DRAFT, drafted, press, roles
from tests.review.inbox.helpers import alerts
from tests.world import fresh


def broken(*_):
    raise RuntimeError("A fault in the code.")


@pytest.fixture
def decided(desk, reviewer, draft):
    desk.policy(undo_time="5s")
    press(reviewer, draft, "send")
    return draft


def test_the_last_decision_says_which_draft_it_was_about(reviewer, decided):
    assert "Previous draft" in reviewer.get("/review/next/").text
    assert "Previous draft" not in reviewer.get(decided.get_absolute_url()).text


def test_a_reply_is_not_called_sent_until_it_is(desk, reviewer, decided):
    assert "Sending to Ada Okafor" in reviewer.get("/review/next/").text
    desk.wait(seconds=6)
    page = reviewer.get("/review/next/").text
    assert ("Sent to Ada Okafor" in page, "was not sent" in page) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("meanwhile", "says"),
    [
        (lambda desk, draft, _: desk.write(draft.conversation.booking, "Wait!"), "written again"),
        (lambda desk, _, flight: desk.change_flight(flight, seats_free=0), "has filled up"),
    ],
    ids=["superseded", "refused by the door"],
)
def test_a_reviewer_who_has_moved_on_is_told_that_a_reply_did_not_go(
    desk, reviewer, decided, flight, script, meanwhile, says
):
    script("Thank you for waiting.")
    reading = drafted(desk, desk.booking())
    meanwhile(desk, decided, flight)
    desk.wait(minutes=5)

    assert "was not sent" not in desk.browser(desk.lead).get(reading.get_absolute_url()).text
    assert says in reviewer.post(f"{reading.get_absolute_url()}keep/").json()["dropped"]
    told = reviewer.get("/review/next/").text
    assert ("Your reply to Ada Okafor was not sent" in told, says in told) == (True, True)
    assert "was not sent" not in reviewer.get("/review/next/").text


@pytest.mark.slow
def test_an_earlier_reply_is_not_mistaken_for_the_one_that_did_not_go(desk, reviewer, decided):
    desk.wait(seconds=6)
    booking = decided.conversation.booking
    press(reviewer, drafted(desk, booking), "send")
    drafted(desk, booking)
    desk.wait(seconds=6)
    page = reviewer.get("/review/next/").text
    assert ("Sent to" in page, "was not sent" in page) == (False, True)


def test_the_empty_page_tells_of_a_rejection_that_came_too_late(desk, reviewer, draft):
    desk.policy(undo_time="5s")
    press(reviewer, draft, "reject")
    desk.policy(kill_switch="on")
    desk.settle()
    desk.wait(seconds=6)

    assert reviewer.get("/review/next/", headers={"HX-Request": "true"})["HX-Refresh"]
    assert "You have not taken over from the assistant" in reviewer.get("/review/next/").text


def test_a_draft_that_breaks_the_checks_goes_to_people(desk, booking, monkeypatch):
    draft = drafted(desk, booking, queued=False)
    monkeypatch.setattr(checks, "check", broken)
    desk.settle()
    assert fresh(draft).state == "new"  # It may be only the database, for a moment.
    desk.wait(minutes=2)
    assert draft.conversation.handovers.get().candidate_reply == DRAFT


@pytest.mark.slow
def test_a_decision_that_breaks_the_door_goes_to_people(desk, reviewer, decided, monkeypatch):
    monkeypatch.setattr(door, "carry_out", broken)
    desk.wait(seconds=6)
    assert fresh(decided).state == "decided"
    desk.wait(minutes=2)
    desk.settle()
    assert decided.conversation.handovers.get().candidate_reply == DRAFT
    assert "was not sent" in reviewer.get("/review/next/").text


@pytest.mark.slow
def test_an_unread_reply_is_not_written_again_for_ever(desk, booking, script, monkeypatch):
    def refuse(_):
        raise drafts.Outdated("A flight has changed since this was drafted.")

    monkeypatch.setattr(sampling, "why_reviewed", lambda _: None)
    monkeypatch.setattr(door, "send_unreviewed", refuse)
    given = script(*[DRAFT] * 6)
    conversation = desk.write(booking, "Help me.").conversation
    for _ in range(6):
        desk.settle()
    assert (len(given), fresh(conversation).state) == (intake.MAX_ATTEMPTS, "with_staff")


@pytest.mark.slow
@pytest.mark.parametrize("has_swept", [True, False])
def test_a_draft_is_superseded_when_the_airline_moves_the_passenger(
    desk, reviewer, booking, has_swept
):
    draft = drafted(desk, booking)
    desk.booking(desk.flight(), locator=booking.locator)
    if has_swept:
        desk.settle()
    else:
        press(reviewer, draft, "send")
    assert (fresh(draft).state, "assistant" in roles(draft.conversation)) == ("superseded", False)


@pytest.mark.slow
def test_leads_hear_of_a_queue_that_nobody_is_working(desk, draft):
    drafted(desk, desk.booking())
    heard = []
    for minutes in (19, 2, 18, 3):
        desk.clock.shift(minutes * 60)
        periodic_jobs.run_every_ten_seconds()
        heard.append(len(alerts()))
    assert heard == [0, 1, 1, 2]
    assert alerts()[0] == "2 passengers have waited over 20 minutes in the review queue."

"""What an open page costs while nothing happens."""

import heapq
import re
from datetime import timedelta

import pytest

from review.conversations import thread
from review.portal import pages as portal_pages


@pytest.mark.parametrize(
    ("pages", "wait"),
    [(20, portal_pages.MIN_POLL_SECONDS), (300, 10), (5_000, portal_pages.MAX_POLL_SECONDS)],
)
def test_pages_are_told_to_wait_as_long_as_their_number_calls_for(monkeypatch, pages, wait):
    pace, polls = portal_pages.PollPacer(), [2 * at / pages for at in range(pages)]
    monkeypatch.setattr(portal_pages.time, "monotonic", lambda: polls[0])
    while polls[0] < 100:
        told = pace.seconds_to_wait()
        heapq.heapreplace(polls, polls[0] + told)
    assert told == pytest.approx(wait, abs=1)


def test_a_poll_with_no_news_is_two_queries(passenger, page, django_assert_num_queries):
    [version] = re.findall(r'"v": "([^"]+)"', passenger.get(page).text)
    with django_assert_num_queries(2):  # One for the pass, and one for the news.
        poll = passenger.get(page, {"v": version}, headers={"HX-Request": "true"})
    assert (poll.status_code, poll["Retry-After"]) == (204, str(portal_pages.MIN_POLL_SECONDS))


@pytest.mark.slow
def test_the_making_of_a_draft_redraws_only_the_line_about_the_wait(
    desk, booking, flight, passenger, page
):
    def poll(drawn):
        version = {"v": drawn.context["version"]}
        return passenger.get(page, version, headers={"HX-Request": "true"})

    desk.settle()
    desk.write(booking, "My flight was cancelled. Please put me on another one.")
    working = passenger.get(page)
    desk.settle()
    in_review = poll(working)
    assert (in_review["HX-Retarget"], in_review["Retry-After"]) == (
        "#poll",
        str(portal_pages.MIN_POLL_SECONDS),
    )
    assert "staff is checking" in in_review.text
    assert 'id="thread"' not in in_review.text
    assert poll(in_review).status_code == 204

    desk.send()
    assert 'name="token"' in poll(in_review).text


def test_a_long_wait_is_estimated_again_ever_less_often(desk, draft):
    redrawn_at, last = [], None
    for minutes in range(0, 50, 2):
        version = thread.passengers_version(
            draft.conversation_id, ageing=portal_pages.WAIT_ESTIMATE_LIFETIME
        )
        redrawn_at += [minutes] * (version != last)
        last = version
        desk.clock.shift(timedelta(minutes=2))
    assert redrawn_at == [0, 2, 4, 8, 16, 32, 48]

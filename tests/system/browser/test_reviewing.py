"""The review queue by keyboard alone."""

import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.axe import faults
from tests.services import wait_for
from tests.system.browser.people import (
    await_other_languages,
    offered,
    open_from,
    press,
    sees,
    write,
)

pytestmark = pytest.mark.slow

EDIT = " Sure, we are here."  # It has every letter that is a shortcut.
QUEUE_DRAFTS = """
import random
from django.db import transaction
from agent.models import Turn
from rebooking.demo import airline
from rebooking.core.actors import PASSENGER
from rebooking.core.money import Money
from review import drafts
from review.conversations import messaging
from review.queue import intake
from review.models import Draft

with transaction.atomic():
    Draft.objects.filter(state="waiting").update(state="superseded")
    flight = airline.cancelled_flights().first()
    for _ in range({count}):
        booking = airline.book_someone(flight, random, party=1, fare=Money(99_00))
        conversation, _ = messaging.open_conversation(booking, actor=PASSENGER)
        message = messaging.receive(conversation, "Hello", actor=PASSENGER)
        Turn.objects.filter(message=message).update(outcome="drafted", wake_at=None)
        intake.admit(drafts.store(message, "Thank you for writing.", []).pk)
        print(Draft.objects.last().pk)
"""
POST_NOTICES = """
from django.db import transaction
from review.conversations import notices
from review.models import Draft

with transaction.atomic():
    for _ in range(6):
        notices.post(Draft.objects.get(pk={draft}).conversation.booking, "News of your trip.")
"""


@pytest.fixture
def queue_drafts(demo):
    await_other_languages(demo)  # Or they could join the queue halfway through a test.

    def queue(count):
        script = QUEUE_DRAFTS.format(count=count)
        printed = demo.run("shell", "--no-imports", "-c", script, DESK_HOME=str(demo.home / "demo"))
        return [int(line) for line in printed.split()]

    return queue


def draft_on(page):
    """Wait until the page takes keys, and return its draft, or None if the queue is empty."""
    page.wait_for_selector("html[data-ready]")
    form = page.locator("#decision")
    return int(re.search(r"\d+", form.get_attribute("action"))[0]) if form.count() else None


def keys(page, *presses):
    """Press the keys, and wait for the last one to load another page."""
    with page.expect_navigation(wait_until="commit"):
        for key in presses:
            page.keyboard.press(key)


def decide(page, draft):
    if draft % 10 == 0:
        keys(page, "r", "3")
        return "rejected"
    if draft % 10 == 1:
        page.keyboard.press("e")
        page.keyboard.type(EDIT)
        keys(page, "Control+Enter", "6")
        return "edited"
    keys(page, *(["s", "s"] if draft % 10 == 2 else ["Control+Enter"]))
    return "sent"


def test_two_reviewers_clear_fifty_drafts_with_none_seen_twice_or_lost(be, demo, queue_drafts):
    queued, seen, meant = queue_drafts(50), Counter(), {}
    working = [be.staff("reviewer"), be.staff("lead")]
    for page in working:
        page.goto("/review/")
        draft_on(page)
        keys(page, "n")

    while working:
        for page in list(working):
            if draft := draft_on(page):
                seen[draft] += 1
                meant[draft] = decide(page, draft)
            else:
                working.remove(page)

    assert seen == dict.fromkeys(queued, 1)
    theirs = f"draft_id >= {min(queued)}"
    done = f"SELECT draft_id, verdict FROM review_review WHERE due_at IS NULL AND {theirs}"
    wait_for(lambda: dict(demo.query(done, "demo")) == meant, "every decision to be carried out")
    replies = demo.query(f"SELECT text, sent_by_id FROM review_message WHERE {theirs}", "demo")
    assert Counter(text.endswith(EDIT) for text, _ in replies) == {True: 5, False: 40}
    assert len({sender for _, sender in replies}) == 2


def test_an_edit_survives_a_reload_and_an_undo_on_other_keyboards(be, policy, queue_drafts):
    first, second = queue_drafts(2)
    page = be.staff("reviewer")

    def strike(key, code, **more):
        page.locator("body").dispatch_event("keydown", {"key": key, "code": code, **more})

    with policy(undo_time=60):
        page.goto("/review/next/")
        assert draft_on(page) == first
        strike("s", "KeyS", ctrlKey=True)
        strike("s", "KeyS", repeat=True)
        strike("e", "KeyD")  # Dvorak.
        page.keyboard.type(" Someone will call you.")
        expect(page.locator("#marked .finding")).to_be_attached()
        page.reload()
        assert draft_on(page) == first
        box = page.get_by_label("The assistant's draft")
        expect(box).to_have_value("Thank you for writing. Someone will call you.")

        box.fill("Thank you, and sorry.")
        page.keyboard.press("Escape")
        strike("\N{CYRILLIC SMALL LETTER YERU}", "KeyS")
        with page.expect_navigation():
            strike("é", "Digit2")  # French.
        assert draft_on(page) == second
        keys(page, "u")

    sees(page, "Undone")
    assert draft_on(page) == first
    expect(box).to_have_value("Thank you, and sorry.")


def test_typing_edits_a_draft_and_a_group_goes_by_keyboard(be, demo, policy, queue_drafts):
    first, _, *rest = queue_drafts(4)
    page = be.staff("reviewer")
    for words, delay in (("so", 1000), ("thanks", 0), ("Stay safe", 0), ("we see", 0)):
        page.goto("/review/next/")
        assert draft_on(page) == first
        page.keyboard.type(words, delay=delay)
        box = page.get_by_label("The assistant's draft")
        expect(box).to_have_value(re.compile(f" {words}$"))
        expect(page.locator("#saved")).to_have_text("Saved")

    with policy(undo_time=60):
        page.goto("/review/together/")
        draft_on(page)
        assert faults(page) == []
        page.keyboard.type("pass")
        sees(page, "Nothing can be typed here")
        for key in ("Escape", "j", "Enter", "x"):
            page.keyboard.press(key)
        sees(page, "2 of 3 ticked")
        page.keyboard.press("s")
        sees(page, "Send? Press S again, or Enter.")
        keys(page, "Enter")
        draft_on(page)
        decided = f"SELECT draft_id FROM review_review WHERE draft_id >= {first} ORDER BY 1"
        assert [row[0] for row in demo.query(decided, "demo")] == rest
        keys(page, "u")
        sees(page, "2 of 2 ticked")


def test_the_question_is_in_sight_though_notices_came_after_it(be, demo, queue_drafts):
    [draft] = queue_drafts(1)
    script = POST_NOTICES.format(draft=draft)
    demo.run("shell", "--no-imports", "-c", script, DESK_HOME=str(demo.home / "demo"))
    page = be.staff("reviewer")
    page.goto("/review/next/")
    expect(page.locator(".passenger .bubble")).to_be_in_viewport(ratio=0.9)


def test_the_booking_beside_a_conversation_follows_what_the_passenger_does(be):
    passenger, reviewer = be.passenger("Ben"), be.staff("reviewer")
    write(passenger)
    open_from(reviewer, "/review/", passenger)
    conversation = reviewer.get_by_role("link", name="Open", exact=True).get_attribute("href")
    press(reviewer, "Send")
    reviewer.goto(conversation)
    expect(reviewer.locator("#records")).to_contain_text("Cancelled")
    offered(passenger).first.click()
    expect(reviewer.locator("#records")).to_contain_text("Money on this booking")

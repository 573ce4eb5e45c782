"""The main job in Chromium, as a visitor to the demo does it."""

import re

import pytest
from playwright.sync_api import expect

from tests.system.browser.people import (
    ask_for_a_refund,
    offered,
    open_from,
    press,
    reference,
    sees,
    send_draft,
    write,
)
from tests.system.clients import REBOOK

pytestmark = pytest.mark.slow


def test_a_stranded_passenger_gets_an_edited_reply_and_accepts_a_flight(be):
    ada, reviewer = be.passenger("Ada"), be.staff("reviewer")
    locator = reference(ada)
    press(ada, "Sign out")
    ada.get_by_label("Booking reference").fill(locator.lower())
    ada.get_by_label("Last name").fill("okafor")
    press(ada, "Find my booking")

    write(ada, REBOOK)
    sees(ada, "A member of staff is checking our reply.")
    open_from(reviewer, "/review/", ada)
    for fact in (REBOOK, locator, "1 seat held"):
        sees(reviewer, fact)
    expect(ada.locator(".thread .offer")).to_have_count(0)
    reviewer.get_by_label("The assistant's draft").fill("Sorry, Ada. Here are three flights.")
    press(reviewer, "Send")
    reviewer.get_by_role("button", name="The tone or wording was off").click()

    sees(ada, "Sorry, Ada. Here are three flights.")
    expect(offered(ada)).to_have_count(3)
    countdown = ada.locator(".countdown").first
    expect(countdown).to_have_text(re.compile(r"^29:\d\d$"))
    expect(countdown).not_to_have_text(countdown.inner_text())
    chosen = ada.locator(".thread .offer .code .nowrap").first.inner_text()
    offered(ada).first.click()

    sees(ada, "You are now booked on")
    expect(ada.get_by_label("Your flights")).to_contain_text(chosen)
    expect(offered(ada)).to_have_count(0)
    expect(ada.get_by_text("seat held")).to_have_count(0)


def test_the_bar_leads_a_visitor_from_one_person_to_the_next(be):
    def is_told(hint):
        expect(visitor.get_by_label("Demo")).to_contain_text(hint)

    visitor = be.passenger("Carmen")
    is_told("as Passenger: send Carmen's message")
    write(visitor)
    expect(visitor.locator(".thread > li")).to_have_class(["notice", "passenger"])
    is_told("as Reviewer")
    sees(visitor, "A member of staff is checking our reply.")
    press(visitor, "Reviewer")
    press(visitor, "Send")
    is_told("as Passenger: press Accept")
    press(visitor, "Passenger")
    offered(visitor).first.click()
    is_told("as Finance")
    press(visitor, "Finance")

    expect(visitor.get_by_role("heading", level=1)).to_contain_text("$400.01")


def test_a_reviewer_rejects_the_draft_and_answers_in_person(be):
    ada, reviewer = be.passenger("Ada"), be.staff("reviewer")
    write(ada)
    open_from(reviewer, "/review/", ada)

    press(reviewer, "Reject")
    reviewer.get_by_role("button", name="This passenger needs a person").click()
    reviewer.get_by_role("link", name="Answer Ada Okafor").click()
    reviewer.get_by_label("Your reply").fill("This is Rosa. Would this one do?")
    reviewer.get_by_text("Offer flights", exact=True).click()
    reviewer.locator("input[name=flights]").first.check()
    press(reviewer, "Send")

    sees(ada, "This is Rosa. Would this one do?")
    expect(ada.locator(".thread .assistant")).to_have_count(0)
    expect(ada.locator(".thread .offer")).to_have_count(1)


def test_an_expired_offer_says_so_and_can_be_renewed(be, policy):
    ada = be.passenger("Ada")
    write(ada)
    with policy(hold_time=2):
        send_draft(be.staff("reviewer"), ada)

    sees(ada, "Expired")
    expect(offered(ada)).to_have_count(0)
    press(ada, "Renew")
    offered(ada).first.click()

    sees(ada, "You are now booked on")


def test_400_dollars_is_paid_after_the_window_and_a_cent_more_waits_for_finance(be, policy):
    with policy(refund_veto_window=3):
        carmen = ask_for_a_refund(be, "Carmen")
        ben = ask_for_a_refund(be, "Ben")
        sees(ben, "We have paid $400.00")

    sees(ben, "We have your request for $400.00")
    sees(carmen, "Waiting for a decision by our Finance team")

    approver = be.staff("approver")
    open_from(approver, "/approvals/", carmen)
    approver.get_by_label("Type the amount").fill("400.01")
    press(approver, "Approve")

    sees(carmen, "We have paid $400.01")


def test_the_admin_lengthens_the_window_vetoes_a_refund_and_throws_the_kill_switch(be, policy):
    admin = be.staff("admin")
    admin.get_by_label("Veto window for refunds").fill("20m")
    admin.keyboard.press("Enter")
    sees(admin, "In force now")
    vetoed, waiting = ask_for_a_refund(be, "Ben"), ask_for_a_refund(be, "Ben")
    sees(waiting, re.compile(r"Payment starts in 19:\d\d"))

    row = admin.locator(".countdown-row", has_text=reference(vetoed))
    row.get_by_role("textbox").fill("It looks like a duplicate")
    press(row, "Veto")
    sees(vetoed, "Waiting for a decision by our Finance team")

    with policy(kill_switch=0):
        press(admin, "Throw the kill switch")
        sees(admin, "The kill switch is on")
        sees(waiting, "Waiting for a decision by our Finance team")
        ada, lead = be.passenger("Ada"), be.staff("lead")
        write(ada)
        sees(ada, "A member of staff will answer you here")
        open_from(lead, "/review/inbox/", ada)
        sees(lead, "The kill switch was on")

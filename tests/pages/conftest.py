from datetime import timedelta

import pytest

from agent.evaluation import from_reviews
from approvals import budgets
from approvals.models import PaymentRun, ResultsUpload
from rebooking.core.actors import PASSENGER
from rebooking.core.models import ApiKey, Role
from rebooking.imports import exports, uploads
from rebooking.integrations.webhooks import endpoints
from rebooking.offers import waivers
from rebooking.privacy import legal_holds
from review import drafts
from review.articles.editing import import_all
from review.articles.markup import read_file
from review.conversations import handover
from review.inbox import group_messages, saved_replies
from review.inbox.wordings import Wording
from review.models import Handover, SecondLook
from review.queue import intake
from tests.agent.evaluation.helpers import evaluated
from tests.agent.releases.helpers import on_trial
from tests.approvals import finance
from tests.rebooking.confirming.helpers import chosen
from tests.review.disruptions import leads
from tests.review.helpers import drafted
from tests.world import START, fresh


@pytest.fixture
def records(desk):
    """Create a record for every page to show, and return the values for the URLs in `routes`."""
    import_all([read_file("bags.md", b"Bags fly free.")], actor=desk.lead)
    refund = desk.refund("500.00")
    message = desk.write(desk.booking(), "Hello")
    intake.admit((draft := drafts.store(message, "Hello, Ada.", [])).pk)
    PaymentRun.objects.get_or_create(number=1, made_by=desk.approver.staff)
    edited = drafted(desk, desk.booking(), desk.flight())
    desk.send(edited, "The reviewer wrote this.")
    look, _ = SecondLook.objects.get_or_create(review=edited.review)
    desk.booking()
    days = {
        name: START.date() + timedelta(days=2) for name in ("first_day", "last_day", "rebook_by")
    }
    flights = "".join(exports.lines("flights")).encode()
    upload = uploads.receive("flights", "flights.csv", flights, actor=desk.lead)
    uploads.process(upload.pk)
    rollout = on_trial()
    desk.policy(confirm_changes="on")
    change = chosen(desk)
    desk.policy(confirm_changes="off")
    desk.api()
    care = {"USD": {"total": 175_00, "meal": 25_00, "hotel": 150_00}}
    endpoint, _ = endpoints.add(
        "Desk", "http://127.0.0.1:9/never-called", ["payout.*"], actor=desk.admin
    )
    asking = desk.conversation(desk.booking())
    handover.hand_over(asking, Handover.Reason.ASKED_FOR_A_PERSON, actor=PASSENGER)
    saved_replies.set_retired("pet", True, actor=desk.lead)
    group = group_messages.prepare_reply(
        group_messages.waiting_from(asking.flight), Wording("Hello."), actor=desk.reviewer
    )
    return {
        "announced": asking.flight_id,
        "group": group_messages.finish(group).pk,
        "change": change.pk,
        "results": ResultsUpload.objects.create(uploaded_by=desk.approver.staff, rows=[]).pk,
        "hold": legal_holds.place(desk.booking(), reason="Claim 1", actor=desk.admin).pk,
        "person": desk.staff(Role.REVIEWER, "colleague").staff.pk,
        "key": ApiKey.objects.last().pk,
        "endpoint": endpoint.pk,
        "delivery": endpoints.send_test(endpoint, actor=desk.admin).pk,
        "rollout": rollout.pk,
        "evaluation": evaluated(rollout.release, failing=["good-1"]).pk,
        "review": edited.review.pk,
        "case": from_reviews.make(fresh(edited.review), actor=desk.lead).pk,
        "look": look.pk,
        "waiver": waivers.publish(name="Snow", airports="BOS", **days, actor=desk.lead).pk,
        "upload": upload.pk,
        "budget": budgets.ask("Plan 1", {refund.flight_id: 1}, care, actor=desk.lead).pk,
        "recovery": leads.plan(desk).pk,
        "expenses": finance.staff_request(desk, desk.booking(), "expenses", "20.00").pk,
        "rate": finance.enter_rate("EUR", "1.10", desk.approver).pk,
        "locator": refund.booking.locator,
        "conversation": desk.conversation(refund.booking).pk,
        "offer": refund.offer_id,
        "refund": refund.pk,
        "countdown": desk.refund().countdown.pk,
        "draft": draft.pk,
    }

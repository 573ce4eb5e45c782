"""`make stored` runs this on each database, to keep a busy desk as this version stores it."""

import json
import lzma
import tomllib
from datetime import date, timedelta
from functools import partial

import pytest
import time_machine
from django.apps import apps
from django.db import connection, transaction
from django.utils import timezone
from pydantic_ai.usage import RequestUsage

from agent import breakers
from agent.evaluation import runs as evaluations
from agent.llm import spending
from agent.models import Evaluation, Rollout
from approvals import journal, questions, rates
from approvals.accounting import payment_runs
from approvals.models import Payout, RateFetch
from rebooking.accounts import roster
from rebooking.config import periodic_jobs
from rebooking.core import chain, policy_changes
from rebooking.core.actors import COMMAND
from rebooking.core.models import Role, Scope
from rebooking.core.money import Money
from rebooking.core.policy import SETTINGS
from rebooking.entitlements import assessing
from rebooking.imports import exports, uploads
from rebooking.integrations import keys
from rebooking.integrations.webhooks import dispatcher, endpoints
from rebooking.models import Offer
from rebooking.offers import money_offers, voucher_instructions
from rebooking.ops import backups
from rebooking.ops.monitoring import heartbeats
from rebooking.ops.readiness import drills, sign_off
from rebooking.ops.readiness import runs as readiness
from rebooking.privacy import erasure, legal_holds
from review.models import Conversation, Delivery
from review.portal import access_tokens, opt_outs
from tests.agent.conftest import script  # noqa: F401
from tests.agent.releases.helpers import earn_a_step
from tests.approvals import finance
from tests.approvals.accounting.helpers import approved, asked_for, report
from tests.approvals.gateways.conftest import payment, stripe  # noqa: F401
from tests.approvals.gateways.helpers import deliver, differences
from tests.pages.conftest import records  # noqa: F401
from tests.rebooking.accounts.helpers import enrol, sign_in
from tests.rebooking.entitlements.helpers import in_europe, rights, shown
from tests.rebooking.ops.readiness.helpers import PLAN, sign_all
from tests.rebooking.privacy.helpers import spoken
from tests.rebooking.privacy.test_erasure import talked  # noqa: F401
from tests.review.disruptions import leads
from tests.stored import FOLDER, KEYS, interface
from tests.world import START

MAY_BE_EMPTY = {"agent.TraceExport", "core.Digest", "rebooking.Lapse"}
"""Models for cursors and short-lived jobs, whose rows the desk makes again."""
OURS = ("agent", "approvals", "core", "rebooking", "review")


@pytest.fixture
def clock():
    """Start in the month before the other tests', so that there is a month to close."""
    with time_machine.travel(START - timedelta(days=10)) as traveller:
        yield traveller


def test_store_this_version(transactional_db, desk, settings, request, tmp_path):
    version = tomllib.loads((FOLDER / "../../pyproject.toml").read_text())["project"]["version"]
    stem = FOLDER / version / connection.vendor
    stem.parent.mkdir(exist_ok=True)
    for name, key in KEYS.items():
        setattr(settings, name, key)

    a_month_of_money(desk, settings, request)
    rights_and_a_storm(desk)
    with transaction.atomic():
        request.getfixturevalue("talked")
        desk.policy(second_look_sample="0")
        pages = request.getfixturevalue("records")
    tending_the_assistant(desk, pages)
    keeping_house(desk)
    kept = {"pages": pages, **work_in_hand(desk)}
    Delivery.objects.create(
        conversation=Conversation.objects.first(), channel=2, address="+12125550101", up_to=1
    )
    opt_outs.record("+12125550100", is_stop=True)
    periodic_jobs.run_every_second()
    periodic_jobs.run_every_ten_seconds()
    chain.seal()
    kept |= {
        "at": timezone.now().isoformat(),
        "head": str(chain.verify().head),
        "exports": {kind: "".join(exports.lines(kind)) for kind in ("flights", "bookings")},
        "policy": {name: setting.stored() for name, setting in SETTINGS.items()},
    }
    models = (model for app in OURS for model in apps.get_app_config(app).get_models())
    empty = {model._meta.label for model in models if not model.objects.exists()}
    assert empty == MAY_BE_EMPTY, "Give each new table a row."

    backups.make(backup := tmp_path / "backup")
    with stem.with_suffix(".backup.xz").open("xb") as file:
        file.write(lzma.compress(backup.read_bytes()))
    stem.with_suffix(".json").write_text(json.dumps(kept, indent=1, default=str) + "\n")
    names = sorted(interface.documented_lines())
    stem.with_name("interface.txt").write_text("\n".join(names) + "\n")


def a_month_of_money(desk, settings, request):
    gateway, card = map(request.getfixturevalue, ("stripe", "payment"))
    desk.refund(payment_reference=card)
    desk.wait(minutes=11)
    deliver(gateway.events)
    gateway.refund(card, 5_00)
    differences(desk)

    settings.DESK_PAYMENTS = "external"
    paid, failed = approved(desk), approved(desk, "612.00")
    payment_runs.create(actor=desk.approver)
    report(paid, paid=True)
    report(failed, paid=False)
    settings.DESK_PAYMENTS = "sandbox"
    refused = desk.refund("450.00")
    questions.answer(
        questions.ask(refused, "Did they fly?", actor=desk.approver), "Yes.", actor=desk.reviewer
    )
    finance.reject(refused, desk.approver)
    finance.stop(desk.refund(), desk.lead)
    asked_for(desk, Offer.Kind.VOUCHER, "25.00")
    RateFetch.objects.create(day=date(2027, 1, 4), wake_at=None)
    finance.enter_rate("GBP", "1.30", desk.approver)
    rates.check(
        finance.enter_rate("GBP", "1.90", desk.approver),
        confirmed=False,
        actor=desk.staff(Role.APPROVER, "second"),
    )
    desk.wait(days=10)
    journal.close_month(date(2027, 1, 1), actor=desk.approver)


def rights_and_a_storm(desk):
    desk.accept(shown(money_offers.offer_compensation, in_europe(desk))[0])
    unknown = in_europe(desk, cause="")
    assessing.settle(
        unknown,
        rights(unknown).questions[0].key,
        Money(250_00, "EUR"),
        note="Crew.",
        actor=desk.lead,
    )
    assessing.settle_cause(desk.cancelled_flight(), "carrier", note="Crew.", actor=desk.lead)
    desk.booking(), desk.flight()
    leads.launch(desk)


def tending_the_assistant(desk, pages):
    evaluation = Evaluation.objects.get(pk=pages["evaluation"])
    evaluations.explain(evaluation, "good-1", "The case is wrong.", actor=desk.admin)
    earn_a_step(desk, Rollout.objects.get(pk=pages["rollout"]))  # It takes two days.
    sign_all(desk)
    sign_off.write_plan("kill_switch", PLAN, actor=desk.lead)
    sign_off.put_on_call([desk.lead.staff.pk], actor=desk.lead)
    readiness.run_on_worker(readiness.start(actor=desk.admin).pk)
    heartbeats.record(heartbeats.Process.AGENT)
    spending.add(RequestUsage(input_tokens=1_000, output_tokens=200), 3_600)
    breakers.record_failure(breakers.for_model("openai:made-up"), "It timed out.")


def keeping_house(desk):
    erasure.request_erasure(spoken(desk), actor=desk.admin)
    hold = legal_holds.place(desk.booking(), reason="Claim 2", actor=desk.admin)
    legal_holds.lift(hold, reason="Settled.", actor=desk.admin)
    roster.invite(
        username="newcomer",
        name="",
        email="newcomer@example.com",
        roles=[Role.REVIEWER],
        limit="",
        actor=desk.admin,
    )
    for ticket in ("2201234567890", "2201234567891"):  # Reissued after a request for money.
        flight = desk.cancelled_flight()
        party = [("Ada", "Okafor", None, None, None, None, ticket)]
        desk.goodwill(desk.booking(flight, locator="REISSUED", passengers=party), "5")
    drills.start_now(actor=desk.lead)
    sign_in("newcomer", "a guess")
    desk.policy(airline_name="Made-up Air")
    voucher_instructions.save("EWR", {"meal": {"en": "Go to the food court."}}, actor=desk.admin)


def work_in_hand(desk):
    """Leave work half done, and return the links and keys held outside the database."""
    stranded = partial(desk.booking, desk.cancelled_flight(hours=96))
    [offer] = desk.show(stranded(), flights=[desk.flight(hours=99)])
    endpoint, secret = endpoints.add(
        "Kept", "http://127.0.0.1:9/kept", ["payout.*"], actor=desk.admin
    )
    approved(desk, booking=stranded(fare="500.00"))
    desk.settle()
    chain.seal()
    dispatcher.queue_new_events(endpoint)
    uploads.receive("flights", "f.csv", "".join(exports.lines("flights")).encode(), actor=desk.lead)
    late = Payout.objects.filter(state=Payout.State.FAILED).first()
    payment_runs.upload_results(f"payout,result\n{late.key},paid".encode(), actor=desk.approver)
    cap = SETTINGS["daily_cap"]
    policy_changes.propose(cap, "90000", seen=cap.stored(), actor=desk.admin)
    phone = enrol(desk.browser(desk.staff(Role.ADMIN, "careful")))
    return {
        "token": desk.token(offer),
        "link": access_tokens.link(desk.conversation(offer.booking).pk),
        "api_key": keys.issue("kept", list(Scope), actor=COMMAND),
        "webhook": {"endpoint": endpoint.pk, "secret": secret.removeprefix("whsec_")},
        "second_factor": phone.key,
        "recovery_code": phone.recovery_codes[0],
        "counting_down": desk.refund(booking=stranded()).pk,
        "unanswered": desk.write(stranded(), "Please put me on another flight.").pk,
    }

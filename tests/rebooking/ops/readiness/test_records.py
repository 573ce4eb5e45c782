"""The checks that read records and settings, each both ways."""

import pytest

from agent.models import Signature, ToolDescription
from agent.runtime import catalogue
from rebooking.accounts.roster import dismiss_by_command
from rebooking.config.celery import app
from rebooking.core import alerts, chain
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import Role, Staff
from rebooking.ops import tasks
from rebooking.ops.monitoring import heartbeats
from rebooking.ops.readiness import drills, sign_off
from review.oversight import tallies
from tests.agent.evaluation.helpers import passed
from tests.rebooking.ops.readiness.helpers import (
    PLAN,
    Team,
    fails,
    holds,
    make_live,
    sign,
    sign_all,
)


def test_signatures_are_bound_to_the_words_of_the_spec(desk):
    fails("spec", "the contact centre, Finance, administration")
    sign_all(desk)
    holds("spec", "approver for Finance")
    make_live(prompt="Other words.")
    holds("spec")
    read = sign_off.spec_digest(catalogue.live())
    make_live(spec=catalogue.live().content.spec + "\nBe proactive.")
    fails("spec", "the contact centre, Finance, administration")
    with pytest.raises(Stale, match="changed while you were reading"):
        sign_off.sign(Team.FINANCE, seen=read, actor=desk.approver)


def test_a_signature_goes_with_its_role_and_does_not_come_back(desk):
    sign_all(desk)
    dismiss_by_command("approver", Role.APPROVER)
    desk.staff(Role.APPROVER)
    fails("spec", "for: Finance.")
    Staff.objects.filter(username="lead").update(is_active=False)
    fails("spec", "for: the contact centre, Finance.")


def test_each_team_needs_a_different_person_with_its_role(desk):
    with pytest.raises(NotAllowed, match="role of Finance"):
        sign(Team.FINANCE, desk.admin)
    both = desk.staff(Role.LEAD, "admin")
    sign(Team.CONTACT_CENTRE, both)
    with pytest.raises(NotAllowed, match="someone else"):
        sign(Team.ADMINISTRATION, both)
    with pytest.raises(Stale, match="already signed"):
        sign(Team.CONTACT_CENTRE, desk.lead)
    with pytest.raises(Stale, match="no signature"):
        sign_off.withdraw(Team.CONTACT_CENTRE, actor=desk.lead)
    sign_off.withdraw(Team.CONTACT_CENTRE, actor=both)
    sign(Team.ADMINISTRATION, both)
    assert Signature.objects.count() == 2
    fails("spec", "for: the contact centre, Finance.")


def test_the_live_prompt_and_manifest(desk):
    holds("prompt")
    holds("manifest")
    first = catalogue.live().content
    make_live(prompt=f"{first.prompt}\n \nBe proactive.", tools=first.tools[1:])
    fails("prompt", "has 4")
    fails("manifest", "the release lacks: get_booking")
    make_live(tools=first.tools, spec=first.spec.replace("`hand_over`", "It") + "`hand_over`")
    fails("manifest", "does not name: hand_over")
    make_live(spec=first.spec.replace("browsing, ", ""))
    fails("manifest", "does not rule out: browsing")
    stale = ToolDescription(first.tools[0].name, "As it was before an upgrade.", {})
    make_live(spec=first.spec, tools=(stale, *first.tools[1:]))
    fails("manifest", "not those of this version")


def test_the_gate_is_for_the_live_release(desk):
    fails("gate", "has not been evaluated")
    passed(catalogue.live())
    holds("gate", "on the model builtin")
    make_live(prompt="Other words.")
    fails("gate", "Release 2")


def test_someone_reviews_and_someone_else_approves(desk):
    holds("staff", "will need a second approver")
    dismiss_by_command("reviewer", None)
    desk.staff(Role.APPROVER, "lead")
    fails("staff", "also an approver")
    dismiss_by_command("lead", None)
    fails("staff", "Nobody can review")
    dismiss_by_command("approver", None)
    fails("staff", "Nobody can approve")


def test_signals_need_each_process_the_sealer_and_the_tallies(desk):
    fails("signals", "The scheduler has not been heard from yet")
    desk.clock.shift(180)
    heartbeats.record(heartbeats.Process.SCHEDULER)
    fails("signals", "The desk worker")
    heartbeats.record(heartbeats.Process.DESK)
    assert app.amqp.router.route({}, tasks.pulse.name)["queue"].name == "agent"
    fails("signals", "The agent worker")
    heartbeats.record(heartbeats.Process.AGENT)
    fails("signals", "not sealed")
    chain.seal()
    fails("signals", "not tallied")
    tallies.READER.catch_up()
    holds("signals")
    desk.clock.shift(180)
    fails("signals", "for 3 min")


def test_the_last_drill_passed_lately(desk, monkeypatch):
    monkeypatch.setattr(drills, "SELF_TESTS", {"it works": lambda stage: True})
    drills.start_now(actor=desk.lead)
    fails("drill", "No drill")
    drills.answer(actor=desk.lead)
    drills.answer(actor=desk.approver)
    holds("drill", "approver for Finance")
    desk.clock.shift(8 * 86_400)
    fails("drill", "overdue")
    drills.SELF_TESTS["it works"] = lambda stage: False
    drills.start_now(actor=desk.lead)
    fails("drill", "could not show that it works")


def test_a_plan_needs_words_and_a_way_back(desk):
    fails("rollback", "None is written")
    with pytest.raises(Invalid, match="10 words"):
        sign_off.write_plan("kill_switch", "TBD", actor=desk.lead)
    with pytest.raises(NotAllowed):
        sign_off.write_plan("kill_switch", PLAN, actor=desk.reviewer)
    sign_off.write_plan("kill_switch", PLAN, actor=desk.lead)
    holds("rollback", "kill switch")
    sign_off.write_plan("earlier_release", PLAN, actor=desk.admin)
    fails("rollback", "no earlier release")
    make_live(prompt="Other words.")
    holds("rollback", "Written by admin")


def test_those_on_call_can_act_and_be_reached(desk, settings):
    fails("on_call", "Nobody is named")
    with pytest.raises(Invalid):
        sign_off.put_on_call([desk.reviewer.staff.pk], actor=desk.lead)
    sign_off.put_on_call([desk.approver.staff.pk], actor=desk.lead)
    fails("on_call", "roll a release back")
    sign_off.put_on_call([desk.approver.staff.pk, desk.lead.staff.pk], actor=desk.lead)
    settings.DESK_EMAIL_URL = settings.DESK_CHAT_WEBHOOK = ""
    fails("on_call", "wake nobody")
    settings.DESK_CHAT_WEBHOOK = "https://chat.example.invalid/"
    holds("on_call", "chat channel")
    settings.DESK_EMAIL_URL, settings.DESK_CHAT_WEBHOOK = "smtp://mail.example.invalid", ""
    Staff.objects.filter(username="lead").update(email="lead@example.com")
    fails("on_call", "no e-mail address: approver.")
    Staff.objects.update(email="staff@example.com")
    holds("on_call", "approver, lead. Alarms reach them by e-mail")
    dismiss_by_command("approver", None)
    fails("on_call", "kill switch: approver")


def test_sandboxes_of_either_kind_are_not_real_payments(settings):
    settings.DESK_PAYMENTS = "sandbox"
    fails("payments", "pays nobody")
    settings.DESK_PAYMENTS = "external"
    holds("payments")
    settings.DESK_PAYMENTS, settings.STRIPE_SECRET_KEY = "stripe", "sk_test_madeup"
    fails("payments", "not a live key")
    settings.STRIPE_SECRET_KEY, settings.STRIPE_API_BASE = "sk_live_x", "http://example.invalid"
    fails("payments", "away from Stripe")
    settings.STRIPE_API_BASE = ""
    holds("payments")


def test_demo_accounts_the_airlines_details_and_alarms(desk):
    desk.staff(Role.ADMIN, "demo-admin")
    fails("demo", "demo-admin")
    dismiss_by_command("demo-admin", None)
    holds("demo")

    desk.policy(airline_name="Made-up Air")
    fails("airline", "airline phone number")
    desk.policy(airline_phone="+1 202 555 0142")
    holds("airline", "Made-up Air")

    holds("alarms")
    desk.policy(payouts_paused="on")
    alerts.sound_alarm("test", "Digests are not getting through.")
    fails("alarms", "pause on payouts is on. Digests are not")

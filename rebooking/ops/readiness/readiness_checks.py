"""Every check, in the order in which they are run and shown."""

from collections.abc import Callable

from django.conf import settings

from agent.runtime import catalogue
from rebooking.core.policy import APPROVAL_LINE
from rebooking.ops.readiness import assistant, checks, installation, reach
from rebooking.ops.readiness.results import Check

probes: dict[str, Callable[[], str]] = {}
"""Checks that go through doors, which this app cannot reach. `rebooking.config` supplies them."""


def _probe(name: str, title: str) -> Check:
    return Check(name, title, lambda: probes[name](), rests_on=_release_and_line)


def _release_and_line() -> object:
    return catalogue.live().digest, APPROVAL_LINE.stored()


CHECKS = (
    Check("spec", "The spec is signed off", checks.spec_is_signed),
    Check("prompt", "The prompt is three paragraphs", assistant.prompt_is_three_paragraphs),
    Check("manifest", "The manifest matches the spec", assistant.manifest_matches_the_spec),
    _probe("line", "Requests over the line are stopped"),
    _probe("validation", "Validation catches its probes"),
    _probe("leaks", "Nothing leaks between customers"),
    _probe("tracing", "Tracing works"),
    Check("gate", "The live release has passed the gate", assistant.gate_is_passed),
    Check("staff", "Approvers and reviewers are named", checks.staff_are_named),
    Check("factors", "Approvers and admins have a second factor", checks.second_factors_are_set_up),
    Check("signals", "Signals are flowing", installation.signals_are_flowing),
    Check("drill", "The kill switch has been drilled", installation.kill_switch_is_drilled),
    Check("rollback", "There is a rollback plan", checks.rollback_is_planned),
    Check("on_call", "Someone is on call", checks.someone_is_on_call, checks.who_is_on_call),
    Check(
        "payments",
        "Payments are real",
        installation.payments_are_real,
        lambda: settings.DESK_PAYMENTS,
    ),
    Check("demo", "There are no demo accounts", installation.no_demo_accounts),
    _probe("audit", "The audit passes"),
    Check("airline", "Passengers can reach the airline", installation.airline_can_be_reached),
    Check("passengers", "Passengers can be reached", reach.passengers_can_be_reached),
    Check("mail", "The mail server answers", reach.mail_server_answers, reach.mail_settings),
    Check("feed", "The reservation system is heard from", reach.feed_is_fresh),
    Check("alarms", "No alarm or brake is on", installation.all_is_quiet),
)

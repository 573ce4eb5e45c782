"""A made-up turn uses a tool. Its trace is then read back as spans, and as the page for staff."""

from django.urls import reverse
from pydantic_ai.messages import ModelRequest, ToolCallPart, ToolReturnPart

from agent import tracing, turns
from agent.models import Step, Turn
from agent.runtime.context import Steps, Stopwatch
from agent.tools.manifest import MANIFEST
from rebooking import self_tests
from rebooking.core import history
from rebooking.core.actors import PASSENGER
from rebooking.core.models import Event, Role
from rebooking.ops.readiness.checks import CheckFailed
from rebooking.ops.readiness.probes.visits import factory, visit
from rebooking.self_tests import stranded_booking
from review.conversations import messaging

_TOOL = "get_booking"
_EXPECTED = (tracing.ROOT, "passenger.wrote", "invoke_agent", f"execute_tool {_TOOL}")


def tracing_works() -> str:
    with self_tests.with_fixture() as stage:
        turn = _take_a_turn()
        logged = history.with_subjects(Event.objects.filter(booking_id=turn.booking_id))
        names = [
            span.name
            for event, subject in logged
            for span in tracing.spans_of_event(event, subject)
        ]
        request = factory.get(reverse("agent:trace", args=[turn.message.conversation_id]))
        request.user = stage.reviewer.require(Role.REVIEWER)
        page = visit(request).content.decode()
    missing = [each for each in _EXPECTED if not any(name.startswith(each) for name in names)]
    if _TOOL not in page:
        missing.append("the tool call on its page")
    if missing:
        raise CheckFailed(
            f"A made-up turn's trace was read back without: {', '.join(missing)}.",
            "Undo any change to the desk's code or templates, and check again.",
            command="readiness",
        )
    found = f"A made-up turn was read back as {len(names)} spans, and on its page."
    if not tracing.has_a_collector():
        return f"{found} No collector is set."
    if not tracing.collector_answers():
        raise CheckFailed(
            "The OpenTelemetry collector did not take an empty export.",
            "Start it, or correct OTEL_EXPORTER_OTLP_ENDPOINT and its headers, and check again.",
            command="readiness",
        )
    return f"{found} The collector answers."


def _take_a_turn() -> Turn:
    """With no model: asking one would cost money, and keep the transaction open."""
    conversation, _ = messaging.open_conversation(stranded_booking(), actor=PASSENGER)
    message = messaging.receive(conversation, "This is a drill.", actor=PASSENGER)
    turn, call, watch = Turn.objects.get(message=message), ToolCallPart(_TOOL), Stopwatch()
    answer = ToolReturnPart(_TOOL, MANIFEST.use(turn, call), call.tool_call_id)
    Steps(turn).add(Step.Kind.TOOL, _TOOL, watch, ModelRequest([answer]))
    turns.end(turn, Turn.Outcome.OVERTAKEN)
    return turn

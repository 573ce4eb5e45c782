import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from pydantic_ai.exceptions import ModelOverloadedError
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.usage import RequestUsage

from agent import tracing
from review.queue import claims
from tests.agent.stand_in import put_in_place

SECRET = "my grandmother's 90th"


@pytest.fixture
def conversation(desk, settings, monkeypatch):
    """A refund over the line, with one overloaded request, reviewed and accepted."""
    settings.DESK_MODEL, settings.DESK_MODEL_PRICE = "openai:made-up", (3.0, 15.0)
    moves = iter(
        [
            ToolCallPart("search_flights"),
            ModelOverloadedError("made-up", "Busy"),
            ToolCallPart("offer_refund", {"summary": SECRET}),
            TextPart(f"<guardian>Sorry about {SECRET} < b."),
        ]
    )

    async def respond(messages, info):
        if isinstance(move := next(moves), Exception):
            raise move
        usage = RequestUsage(input_tokens=1_000, cache_read_tokens=800, output_tokens=100)
        return ModelResponse([move], usage=usage)

    put_in_place(monkeypatch, respond)
    booking = desk.booking(fare="900.00")
    desk.write(booking, f"I'll miss {SECRET}, so refund me")
    desk.settle()
    desk.wait(seconds=5)
    [draft] = claims.in_order()
    desk.accept(desk.send(draft).offers.get())
    desk.settle()
    return desk.conversation(booking)


@pytest.fixture
def collector(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if server.status == 200:
                server.bodies.append(body)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.bodies = 200, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def received(collector):
    return [
        span
        for body in collector.bodies
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


def attributes(span):
    return {
        pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes
    }


@pytest.mark.slow
def test_the_page_reads_as_steps_with_the_raw_form_folded_away(desk):
    booking, spare = desk.booking(), desk.flight()
    desk.write(booking, "Please put me on another flight")
    desk.settle()

    page = desk.browser(desk.reviewer).get(f"/traces/{desk.conversation(booking).pk}/").text

    unfolded = re.sub(r"<details><summary>Raw form</summary>.*?</details>", "", page, flags=re.S)
    assert "% sure what to do." in unfolded
    assert f"Found 1 option: {spare.code} EWR–FLL." in unfolded
    assert f"Card: {spare.code} EWR–FLL." in unfolded
    assert "Drafted, doing as asked" in unfolded
    for jargon in ("{", "search_flights", "executor", "builtin", "Tokens"):
        assert jargon not in unfolded.partition("<main")[2]
    assert "search_flights(" in page


@pytest.mark.slow
def test_the_page_tells_the_story_in_order_with_its_tokens_and_cost(desk, conversation):
    page = desk.browser(desk.lead).get(f"/traces/{conversation.pk}/").text

    story = [
        "Passenger wrote",
        "It seemed to be about a refund.",
        "Searched for flights",
        "Found nothing.",
        "is overloaded",
        "Prepared a refund offer",
        "Card: $900.00.",
        "Money check passed",
        "$900.00: Finance will decide.",
        "Drafted, dealing with money",
        "Checks: ",
        "Review: reply sent",
        "Refund sent to Finance",
    ]
    places = [page.index(words) for words in story]
    assert places == sorted(places)
    assert all(f"<dd>{total}</dd>" in page for total in ("3,000", "80%", "300", "$0.0135"))
    assert "< b." not in page


@pytest.mark.slow
def test_a_conversation_is_exported_as_one_trace_in_the_genai_conventions(conversation, collector):
    tracing.export_new_spans()

    spans = received(collector)
    named = {span.name: span for span in spans}
    assert {span.trace_id for span in spans} == {conversation.pk.bytes}
    assert {span.parent_span_id for span in spans} - {span.span_id for span in spans} == {b""}
    turn = named["invoke_agent rebooking_assistant"]
    for child in ("triage", "chat made-up", "execute_tool offer_refund", "guardian"):
        assert named[child].parent_span_id == turn.span_id
    assert {"validation", "review"} <= named.keys()
    assert attributes(turn)["gen_ai.usage.cache_read.input_tokens"] == 2_400
    assert attributes(named["chat made-up"])["desk.microdollars"] == 4_500
    assert ["overloaded" in span.status.message for span in spans if span.status.code] == [True]

    used = {name for span in spans for name in attributes(span) if name.startswith("gen_ai.")}
    assert used - {str(value) for value in vars(gen_ai_attributes).values()} == set()


@pytest.mark.slow
def test_no_words_or_names_are_exported(conversation, collector):
    tracing.export_new_spans()
    sent = b"".join(collector.bodies).decode(errors="ignore")
    assert "offer_refund" in sent
    for private in (SECRET, "Okafor", conversation.booking.email, conversation.booking.locator):
        assert private not in sent


@pytest.mark.slow
def test_a_collector_that_was_down_gets_everything_later_and_once(conversation, collector):
    collector.status = 400
    tracing.export_new_spans()
    collector.status = 200
    for _ in range(2):
        tracing.export_new_spans()
    ids = [span.span_id for span in received(collector)]
    assert len(ids) == len(set(ids)) > 15

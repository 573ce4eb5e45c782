"""A turn of four model rounds and three empty tools, beside LangGraph. Needs the `bench` extra.

Every loop sends the same system prompt to one loopback server that answers at once, so a time is
the loop's own cost. They take turns, in an order that is shuffled each time. Those that store
steps share one PostgreSQL server, which is the tests' and does not wait for the disk.
"""

import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING
from unittest.mock import patch
from uuid import uuid4

import django
import time_machine
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from benchmarks import Figure, _chat
from benchmarks._instant_server import REPLY
from tests import services

if TYPE_CHECKING:
    from agent.tools.manifest import Manifest
    from tests.world import World

TURNS = 40
WARM_UP_TURNS = 5
MODEL = "gpt-4o-mini"  # A name with a known price, so that working out the cost is timed too.
TOOLS = ("first", "second", "third")
DESCRIPTION = "Does nothing."
QUESTION = "my flight was cancelled, can you get me out the next morning?"

BARE = "Bare OpenAI SDK, storing nothing"
OUR_REQUESTS = "Our requests through Pydantic AI, storing nothing"
LANGGRAPH = "LangGraph with its PostgreSQL checkpointer"
LANGGRAPH_WAITING = "LangGraph, waiting as we do for each step to be stored"
OUR_LOOP = "Our loop, storing every step"
OUR_TURN = "Our whole turn, with triage, the booking and the draft"

Play = Callable[[], object]
"""Plays one turn and returns its reply."""
Prepare = Callable[[], Play]
"""Does what comes before a turn, which is not timed."""


def run() -> Iterator[Figure]:
    if not (find_spec("langgraph") and services.postgresql_folder()):
        raise SystemExit("turn_loop needs PostgreSQL, and the extra that `make bench` installs.")
    chosen = {
        "DJANGO_SETTINGS_MODULE": "tests.settings",
        "TEST_DATABASE": "postgresql",
        "LANGSMITH_TRACING_V2": "false",
    }
    with _chat.served_by("benchmarks._instant_server") as environment:
        printed = subprocess.check_output(
            [sys.executable, "-m", __name__], env=environment | chosen
        )
    yield from (Figure(**json.loads(line)) for line in printed.splitlines())


def _measure() -> Iterator[Figure]:
    django.setup()
    from agent.prompts import brief
    from tests.world import START, World

    with ExitStack() as stack:
        database = stack.enter_context(services.postgresql(settings.POSTGRESQL_PORT))
        call_command("migrate", verbosity=0)
        settings.DESK_MODEL = f"openai-chat:{MODEL}"
        desk = World(stack.enter_context(time_machine.travel(START)))
        manifest = _empty_tools()
        for module in ("agent.runtime.loop", "agent.tools.manifest"):
            stack.enter_context(patch(f"{module}.MANIFEST", manifest))
        opening = [
            {"role": "system", "content": brief.instructions()},
            {"role": "user", "content": QUESTION},
        ]
        bare, langgraph = _bare(opening), _langgraph(opening, database.url(), stack)
        yield from _compare(
            {
                BARE: lambda: bare,
                OUR_REQUESTS: partial(_our_requests, manifest),
                LANGGRAPH: lambda: langgraph,
                LANGGRAPH_WAITING: lambda: partial(langgraph, durability="sync"),
                OUR_LOOP: partial(_our_loop, desk, manifest),
                OUR_TURN: partial(_our_turn, desk),
            }
        )
        _check_that_steps_were_stored()


def _bare(opening: list[dict[str, str]]) -> Play:
    from openai import OpenAI

    client = OpenAI()
    described = {"description": DESCRIPTION, "parameters": {"type": "object", "properties": {}}}
    tools = [{"type": "function", "function": {"name": name, **described}} for name in TOOLS]

    def play() -> str:
        messages = list(opening)
        while True:
            response = client.chat.completions.create(model=MODEL, messages=messages, tools=tools)
            message = response.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.to_dict())
            for call in message.tool_calls:
                messages.append({"role": "tool", "tool_call_id": call.id, "content": "{}"})

    return play


def _langgraph(
    opening: list[dict[str, str]], database: str, stack: ExitStack
) -> Callable[..., str]:
    """Compiled once, on a connection that stays open. By default it stores in the background."""
    from langchain_core.tools import StructuredTool
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    tools = [
        StructuredTool.from_function(lambda: "{}", name=name, description=DESCRIPTION)
        for name in TOOLS
    ]
    model = ChatOpenAI(model=MODEL, use_responses_api=False).bind_tools(tools)
    system, question = opening  # As in ours, the system prompt is not stored.
    builder = StateGraph(MessagesState)
    builder.add_node(
        "model", lambda state: {"messages": model.invoke([system, *state["messages"]])}
    )
    builder.add_node("tools", ToolNode(tools))
    builder.add_edge(START, "model")
    builder.add_conditional_edges("model", tools_condition)
    builder.add_edge("tools", "model")
    checkpointer = stack.enter_context(PostgresSaver.from_conn_string(database))
    checkpointer.setup()
    graph = builder.compile(checkpointer=checkpointer)

    def play(**options: str) -> str:
        thread = {"configurable": {"thread_id": str(uuid4())}}
        return graph.invoke({"messages": [question]}, thread, **options)["messages"][-1].content

    return play


def _empty_tools() -> "Manifest":
    from agent.tools.base import Tool
    from agent.tools.manifest import Manifest

    class Empty(Tool):
        def run(self, *_: object) -> dict[str, object]:
            return {}

    body = {"__doc__": DESCRIPTION, "__module__": __name__, "spec": "5"}
    return Manifest(*(type(name, (Empty,), body | {"name": name}) for name in TOOLS))


def _our_requests(manifest: "Manifest") -> Play:
    """The least that our loop could cost, if its database were free."""
    from pydantic_ai.direct import model_request_sync
    from pydantic_ai.messages import ModelRequest, ToolReturnPart

    from agent.llm import providers
    from agent.prompts import brief
    from agent.runtime import context, engines

    name = settings.DESK_MODEL

    def play() -> str:
        messages = [ModelRequest.user_text_prompt(QUESTION)]
        while True:
            response = model_request_sync(
                engines.model(name),
                context.request(brief.instructions(), [], messages),
                model_request_parameters=manifest.parameters,
                model_settings=providers.request_settings(name, max_tokens=2_000, seconds=30),
            )
            if not (calls := response.tool_calls):
                return response.text
            results = [ToolReturnPart(call.tool_name, {}, call.tool_call_id) for call in calls]
            messages += [response, ModelRequest(results)]

    return play


def _our_loop(desk: "World", manifest: "Manifest") -> Play:
    """From making the turn's row to finishing it, with the lease, ceilings, breakers and spend."""
    from pydantic_ai.messages import ModelRequest

    from agent import breakers
    from agent.llm.spending import Ceilings
    from agent.models import Step, Turn
    from agent.runtime import catalogue
    from agent.runtime.context import Steps, Stopwatch
    from agent.runtime.rounds import Rounds
    from rebooking.core import jobs

    message = desk.write(desk.booking(), QUESTION)
    message.turns.all().delete()
    release = catalogue.live().content

    def play() -> str:
        row = Turn.objects.create(message=message, model=settings.DESK_MODEL)
        ceilings = Ceilings.in_force()
        turn = jobs.lease(Turn, row.pk, length=ceilings.lease)
        steps = Steps(turn)
        steps.add(Step.Kind.TRIAGE, "none", Stopwatch(), ModelRequest.user_text_prompt(QUESTION))
        reply = Rounds(
            turn, steps, [], release, manifest, ceilings, breakers.Snapshot()
        ).until_a_reply()
        jobs.finish(turn)
        return reply

    return play


def _our_turn(desk: "World") -> Play:
    from agent.runtime import loop

    message = desk.write(desk.booking(), QUESTION)
    turn_id = message.turns.get().pk

    def play() -> str:
        loop.run(turn_id)
        return message.conversation.drafts.values_list("text", flat=True).get()

    return play


def _compare(loops: dict[str, Prepare]) -> Iterator[Figure]:
    turns: dict[str, list[tuple[float, float]]] = {name: [] for name in loops}
    shuffled = partial(random.Random(0).sample, list(loops), len(loops))
    for _ in range(WARM_UP_TURNS + TURNS):
        plays = {name: loops[name]() for name in shuffled()}
        for name, play in plays.items():
            turns[name].append(_time(name, play))
    kept = {name: timings[WARM_UP_TURNS:] for name, timings in turns.items()}
    medians = {
        name: [*map(statistics.median, zip(*timings, strict=True))]
        for name, timings in kept.items()
    }
    their_seconds, their_cpu = medians[LANGGRAPH]
    for name, (seconds, cpu) in medians.items():
        measured = f"{seconds * 1000:.1f} ms ({cpu * 1000:.1f} ms of CPU)"
        if name != LANGGRAPH:
            measured += f", {seconds / their_seconds:.2f}× LangGraph ({cpu / their_cpu:.2f}×)"
        target = "0.6× LangGraph" if name == OUR_LOOP else ""
        yield Figure(name, measured, target, sum(cpu for _, cpu in kept[name]))


def _time(name: str, play: Play) -> tuple[float, float]:
    """Seconds on the clock, and of CPU in this process."""
    cpu_before, began = time.process_time(), time.perf_counter()
    reply = play()
    taken = time.perf_counter() - began, time.process_time() - cpu_before
    if reply != REPLY:
        raise SystemExit(f"{name} did not finish its turn, so the figures would flatter it.")
    return taken


def _check_that_steps_were_stored() -> None:
    from agent.models import Step

    turns = WARM_UP_TURNS + TURNS
    worked = Step.objects.filter(kind=Step.Kind.TOOL, details__refused=None).count()
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(DISTINCT thread_id) FROM checkpoints")
        if (worked, *cursor.fetchone()) != (2 * turns * len(TOOLS), 2 * turns):
            raise SystemExit("A loop did not store its steps, so the figures would flatter it.")


if __name__ == "__main__":
    for figure in _measure():
        print(json.dumps(asdict(figure)))

"""Queries and processor time of the two main flows: message to reply, and Accept to payout.

It acts through pages and tasks, so it can also measure another release. From a checkout of
that release, with this file's path:

    DJANGO_SETTINGS_MODULE=tests.settings TEST_DATABASE=postgresql PYTHONPATH=. python FILE
"""

import gc
import html
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest import mock

import psutil
from celery import current_app
from django.db import connection

from benchmarks import Figure, _bulk

TIMES = 30
REBOOK = "my flight was cancelled, can you get me out the next morning?"
REFUND = "My flight was cancelled. I'd like my money back, please."


class Cost(NamedTuple):
    queries: int
    seconds: float


class Flows:
    """Plays each flow, and keeps what each of its steps cost. A step includes its tasks."""

    def __init__(self, desk: Any) -> None:
        self.desk = desk
        self.costs: dict[str, dict[str, list[Cost]]] = defaultdict(lambda: defaultdict(list))
        self._reviewer = desk.browser(desk.reviewer)
        self._cancelled = desk.cancelled_flight()
        for hours in (43, 45, 47):
            desk.flight(hours=hours, seats=500)
        desk.policy(refund_veto_window="0s")
        current_app.loader.import_default_modules()

    def play(self) -> None:
        self.message_to_reply("message to reply, with flights", REBOOK)
        self.accept_to_payout(*self.message_to_reply("message to reply, with a refund", REFUND))

    def message_to_reply(self, flow: str, text: str) -> tuple[Any, str]:
        """Return the booking, and the token of the reply's first card."""
        booking = self.desk.booking(self._cancelled)
        passenger, trip = self.desk.passenger_browser(booking), self._trip(booking)
        with self._step(flow, "message and draft"):
            passenger.post(f"{trip}write/", {"text": text, "form_key": "1"})
        with self._step(flow, "reviewer's page"):
            page = self._reviewer.get("/review/next/").text
        address = _find(r'id="decision"[^>]* action="([^"]+)"', page)
        draft = _find(r"<textarea[^>]*>(.*?)</textarea>", page)
        with self._step(flow, "send"):
            self._reviewer.post(address, {"action": "send", "text": draft})
        with self._step(flow, "passenger's page"):
            page = passenger.get(trip).text
        return booking, _find(r'name="token" value="([^"]+)"', page)

    def accept_to_payout(self, booking: Any, token: str) -> None:
        from rebooking.core import veto  # It needs Django to be set up.

        passenger, trip = self.desk.passenger_browser(booking), self._trip(booking)
        with self._step("Accept to payout", "Accept"):
            passenger.post(f"{trip}accept/", {"token": token})
        with self._step("Accept to payout", "end of the veto window, and payout"):
            veto.finish_due()
        if (state := booking.refund_requests.get().state) != "paid":
            raise SystemExit(f"The refund is {state}, so the figures would flatter it.")

    def _trip(self, booking: Any) -> str:
        return f"/trip/{self.desk.conversation(booking).pk}/"

    @contextmanager
    def _step(self, flow: str, step: str) -> Iterator[None]:
        queries: list[object] = []
        tasks: list[tuple[str, Any]] = []

        def count(run: Callable[..., object], *query: object) -> object:
            queries.append(query)
            return run(*query)

        def enqueue(name: str, arguments: Any, **_: object) -> None:
            tasks.append((name, arguments))

        with (
            mock.patch.object(current_app, "send_task", enqueue),
            connection.execute_wrapper(count),
        ):
            began = _cpu_seconds()
            yield
            while tasks:
                name, arguments = tasks.pop(0)
                current_app.tasks[name].run(*arguments)
            self.costs[flow][step].append(Cost(len(queries), _cpu_seconds() - began))


def run() -> Iterator[Figure]:
    return _bulk.on_both_databases(__name__)


def _measure(desk: Any) -> Iterator[Figure]:
    gc.set_threshold(20_000)  # As the entry point does.
    flows = Flows(desk)
    for _ in range(5):
        flows.play()
    flows.costs.clear()
    for _ in range(TIMES):
        flows.play()
    for flow, steps in flows.costs.items():
        whole = [
            Cost(*map(sum, zip(*run, strict=True))) for run in zip(*steps.values(), strict=True)
        ]
        yield _figure(flow, whole)
        if len(steps) > 1:
            yield from (_figure(f"{flow}: {step}", costs) for step, costs in steps.items())


def _figure(what: str, costs: list[Cost]) -> Figure:
    queries = statistics.median_low(cost.queries for cost in costs)
    seconds = statistics.mean(cost.seconds for cost in costs)  # PostgreSQL's come in ticks.
    measured = f"{queries} queries, {seconds * 1000:.0f} ms of CPU"
    return Figure(f"{connection.display_name}, {what}", measured, "", seconds * len(costs))


def _cpu_seconds() -> float:
    """Return this process's time, with that of PostgreSQL's process for this connection."""
    if connection.vendor != "postgresql":
        return time.process_time()
    backend = psutil.Process(connection.connection.info.backend_pid)
    return time.process_time() + sum(backend.cpu_times()[:2])


def _find(pattern: str, page: str) -> str:
    if not (found := re.search(pattern, page, re.DOTALL)):
        raise SystemExit(f"The flow stopped: its page has no {pattern}")
    return html.unescape(found[1])


if __name__ == "__main__":
    _bulk.report(_measure)

"""A model on loopback that takes its time, and can fail. It looks, offers and replies."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from aiohttp import web

from benchmarks._chat import Answer, completion
from tests.services import free_port


class SlowModel:
    def __init__(self, seconds_a_round: float) -> None:
        self.seconds_a_round, self.is_failing = seconds_a_round, False
        self.in_flight = self.most_in_flight = self.failures = 0
        self._port = free_port()
        self.settings = {
            "DESK_MODEL": "openai-chat:gpt-4.1",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self._port}/v1",
            "OPENAI_API_KEY": "unused",
            "no_proxy": "127.0.0.1",
        }

    @contextmanager
    def serving(self) -> Iterator["SlowModel"]:
        app, loop = web.Application(), asyncio.new_event_loop()
        app.router.add_post("/v1/chat/completions", self._answer)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        loop.run_until_complete(runner.setup())
        loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", self._port).start())
        (thread := Thread(target=loop.run_forever, daemon=True)).start()
        try:
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    async def _answer(self, request: web.Request) -> web.Response:
        asked = await request.json()
        if self.is_failing:
            self.failures += 1
            return web.json_response({"error": {"message": "Overloaded."}}, status=503)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(self.seconds_a_round)
        finally:
            self.in_flight -= 1
        return web.json_response(completion(asked["model"], _next_move(asked["messages"])))


def _next_move(messages: list[dict]) -> Answer:
    said = json.dumps([message for message in messages if message["role"] == "user"][-1])[-150:]
    results = [json.loads(message["content"]) for message in messages if message["role"] == "tool"]
    if not results:
        wants_money = "refund my" in said or "money back" in said
        return Answer(calls=[("offer_refund" if wants_money else "search_flights", "{}")])
    if trips := results[-1].get("flights"):
        ids = [
            [flight["flight_id"] for flight in (trip, *trip.get("then", ()))] for trip in trips[:3]
        ]
        wanted = {"flight_ids": [trip_ids if trip_ids[1:] else trip_ids[0] for trip_ids in ids]}
        return Answer(calls=[("offer_flights", json.dumps(wanted))])
    if "offers" in results[-1]:
        return Answer("I am sorry about your flight. Please look at the card below.")
    return Answer("I am sorry, I found nothing to offer you just now.")

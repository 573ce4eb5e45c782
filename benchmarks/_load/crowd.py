"""Passengers arriving at a set rate, whether or not the desk keeps up, and the staff on shift."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from random import Random

import aiohttp

from benchmarks._load.people import Passenger, Staff, Traffic

_PROXY_CONNECTIONS = 64


class Crowd:
    def __init__(self, traffic: Traffic, bookings: Iterable[dict], open_pages: int) -> None:
        self.traffic, self._bookings, self._most_open = traffic, iter(bookings), open_pages
        self._open: deque[Passenger] = deque()
        self._tasks: list[asyncio.Task] = []
        self._writing: list[asyncio.Task] = []
        self._chance = Random(1)

    async def put_to_work(self, staff: list[Staff]) -> None:
        for person in staff:
            await person.sign_in()
            self._start(person.work())

    async def open_pages(self) -> None:
        """For passengers who only look. Each is closed when a newcomer takes its place."""
        for _ in range(self._most_open):
            passenger = Passenger(self.traffic, **next(self._bookings))
            await passenger.arrive()
            self._look(passenger)

    async def arrive(self, *, a_second: float, seconds: float) -> list[Passenger]:
        """At random moments. Returns them when the time is up, though some may still be waiting."""
        began, arrived = time.monotonic(), []
        moments = sorted(self._chance.uniform(0, seconds) for _ in range(int(a_second * seconds)))
        for moment in moments:
            await asyncio.sleep(began + moment - time.monotonic())
            arrived.append(Passenger(self.traffic, **next(self._bookings)))
            self._writing.append(self._start(self._write_in(arrived[-1])))
        return arrived

    async def all_have_written(self) -> None:
        await asyncio.gather(*self._writing)

    async def go_home(self) -> None:
        for task in self._tasks:
            task.cancel()
        for outcome in await asyncio.gather(*self._tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    async def _write_in(self, passenger: Passenger) -> None:
        await passenger.arrive()
        await passenger.write()
        self._look(passenger)

    def _look(self, passenger: Passenger) -> None:
        self._open = deque(visitor for visitor in (*self._open, passenger) if visitor.is_looking)
        while len(self._open) > self._most_open:
            self._open.popleft().is_looking = False
        self._start(passenger.keep_looking())

    def _start(self, work: Coroutine) -> asyncio.Task:
        self._tasks.append(asyncio.create_task(work))
        return self._tasks[-1]


@asynccontextmanager
async def gathered(
    origin: str, bookings: Iterable[dict], *, open_pages: int
) -> AsyncIterator[Crowd]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=_PROXY_CONNECTIONS, keepalive_timeout=10),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_read=60),
    ) as http:
        crowd = Crowd(Traffic(origin, http), bookings, open_pages)
        try:
            yield crowd
        finally:
            await crowd.go_home()

"""Rate limits. Each `Tally` stands for one web process."""

import socket
from unittest.mock import Mock

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from redis import Redis

from rebooking.integrations import keys
from tests.world import START

ROUTE = "/api/v1/refunds/"


@pytest.fixture(autouse=True)
def _nothing_counted(monkeypatch, clock):
    monkeypatch.setattr(keys, "_counter", keys.RateCounter())
    clock.move_to(START.replace(second=20), tick=False)


def test_a_key_past_its_rate_waits_for_the_next_minute_and_no_other_does(desk, settings):
    settings.DESK_API_RATE = 2
    api, other = desk.api(), desk.api()
    *allowed, refused = (api.get(ROUTE) for _ in range(3))

    assert [(response.status_code, response["RateLimit-Remaining"]) for response in allowed] == [
        (200, "1"),
        (200, "0"),
    ]
    assert (refused.status_code, refused.json()["code"]) == (429, "rate_limited")
    assert other.get(ROUTE).status_code == 200
    assert refused["Retry-After"] == "40"
    desk.clock.shift(39)
    with CaptureQueriesContext(connection) as queries:
        assert api.get(ROUTE).status_code == 429
    assert [query["sql"].split()[0] for query in queries] == ["SELECT"]
    desk.clock.shift(1)
    assert api.get(ROUTE).status_code == 200


def test_wrong_keys_are_limited_by_address_and_lock_out_no_right_one(desk, monkeypatch):
    monkeypatch.setattr(keys, "MAX_WRONG_KEYS", 2)
    guesser = Client(headers={"Authorization": "Bearer desk_wrong"})

    answers = [guesser.get(ROUTE) for _ in range(3)]

    assert [response.status_code for response in answers] == [401, 401, 429]
    assert answers[-1]["Retry-After"] == "40"
    assert guesser.get(ROUTE, REMOTE_ADDR="192.0.2.1").status_code == 401
    assert desk.api().get(ROUTE).status_code == 200


def test_the_desks_other_throttles_say_how_long_they_last(desk):
    api, guess = desk.api(), {"locator": "NOSUCH", "last_name": "Okafor"}
    *_, last = (api.post("/api/v1/conversations/", guess, "application/json") for _ in range(9))
    assert (last.json()["code"], last["Retry-After"]) == ("throttled", "600")


@pytest.mark.slow
def test_processes_share_a_count_and_each_keeps_its_own_through_a_flush(settings, redis_url):
    settings.REDIS_URL, redis = redis_url, Redis.from_url(redis_url)
    one, another = keys.RateCounter(), keys.RateCounter()

    assert [counter.spend("k", 9).used for counter in (one, another, one, another)] == [1, 2, 3, 4]
    assert [0 < redis.ttl(name) <= 120 for name in redis.keys()] == [True]  # noqa: SIM118
    redis.flushall()
    assert one.spend("k", 9).used == 3


def test_a_redis_that_hangs_is_left_alone_for_a_while_and_the_limit_holds(settings, monkeypatch):
    monkeypatch.setattr(keys, "_redis", asked := Mock(wraps=keys._redis))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.REDIS_URL = f"redis://127.0.0.1:{silent.getsockname()[1]}/0"
        tally = keys.RateCounter()
        assert [tally.spend("k", 9).used for _ in range(3)] == [1, 2, 3]
        assert asked.call_count == 1

        monkeypatch.setattr(keys.time, "monotonic", Mock(return_value=float("inf")))
        tally.spend("k", 9)
        assert asked.call_count == 2

from functools import partial

import pytest
from django.db import connection, transaction

from rebooking.core.locks import MAX_KEYS, Space, lock
from tests.races.conftest import Runner

pytestmark = pytest.mark.postgresql

MANY = range(100_000)


def must_wait(first, second):
    @transaction.atomic
    def hold(keys):
        lock(Space.BOOKING, *keys)
        runners[keys is second].pause()

    runners = [Runner(partial(hold, keys)) for keys in (first, second)]
    for runner in runners:
        runner.start()
        runner.wait_until_still()
    waited = not runners[1].paused.is_set()
    for runner in runners:
        runner.may_go_on.set()
        runner.join()
    assert [runner.outcome for runner in runners] == [None, None]
    return waited


def test_any_number_of_keys_keeps_out_whoever_wants_one_of_them(transactional_db):
    connection.ensure_connection()
    assert must_wait(MANY, [7])
    assert must_wait([7], MANY)
    assert must_wait(range(MAX_KEYS), [7])
    assert not must_wait(range(MAX_KEYS), [MAX_KEYS])

"""One round of every fault, under a light load. `make bench ONLY=faults` is the long version."""

import shutil

import pytest

from benchmarks._load import faults
from tests import services

pytestmark = pytest.mark.slow


@pytest.mark.skipif(
    not (services.postgresql_folder() and shutil.which("redis-server")),
    reason="PostgreSQL or Redis is not installed.",
)
def test_nothing_is_lost_oversold_or_paid_twice():
    outcome = faults.weather(seed=1, rounds=1, a_second=1, seconds_apart=3)

    assert outcome.broken == dict.fromkeys(outcome.broken, 0)
    assert outcome.happened["messages"] == 27
    assert outcome.happened["cards accepted"] > outcome.happened["refunds paid"] > 0

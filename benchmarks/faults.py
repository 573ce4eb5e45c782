"""Three rounds of every fault, under load. FAULTS_SEED picks another order."""

import os
from collections.abc import Iterator

from benchmarks import Figure
from benchmarks._load import faults


def run() -> Iterator[Figure]:
    seed = int(os.environ.get("FAULTS_SEED", 1))
    outcome = faults.weather(seed=seed, rounds=3, a_second=2, seconds_apart=7)
    for what, count in outcome.broken.items():
        yield Figure(what, str(count), "0", 0)
    yield Figure(
        "From the last fault until all was settled", f"{outcome.seconds_to_settle:.0f} s", "", 0
    )
    for what, count in sorted(outcome.happened.items()):
        yield Figure(f"Seen: {what}", str(count), "", 0)

"""`evaluate` from a cold start on a new desk: every shipped case, on the built-in engine."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import Figure

MANAGE = Path(__file__).resolve().parent.parent / "manage.py"


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="desk-evaluation-") as home:
        own = {"DESK_HOME": home, "DESK_MODEL": "builtin", "DATABASE_URL": "", "REDIS_URL": ""}
        began, cpu_before = time.monotonic(), _cpu_seconds()
        ran = subprocess.run(
            [sys.executable, MANAGE, "evaluate", "--json"],
            env=os.environ | own,
            stdout=subprocess.PIPE,
            check=False,
        )
        seconds, cpu = time.monotonic() - began, _cpu_seconds() - cpu_before
    report = json.loads(ran.stdout)
    if any(case["outcome"] not in ("passed", "failed") for case in report["cases"]):
        raise SystemExit("Some cases were not played, so the time would flatter it.")
    yield Figure(f"All {len(report['cases'])} cases", f"{seconds:.1f} s", "60 s for 180", cpu)
    for name in ("known_good", "adversarial"):
        group = report[name]
        what = f"{name.replace('_', '-').capitalize()} cases passed"
        yield Figure(what, f"{group['passed']} of {group['cases']}", str(group["needed"]), cpu)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    yield Figure("Peak memory of the largest process", f"{peak:.0f} MB", "", cpu)


def _cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime

"""Mutation testing of the doors, the limits and the rules of law, in a copy of the checkout.

Survivors are named on standard error. To go on from an earlier run, give both the same file in
MUTANTS_RECORD. MUTANTS_ONLY names parts of paths, with commas between them. MUTANTS_SECONDS is how
much testing a mutant must outlive.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import Figure
from benchmarks._mutants import GROUPS, TESTS

CHECKOUT = Path(__file__).resolve().parent.parent


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="desk-mutants-") as folder:
        copy = shutil.copytree(CHECKOUT, Path(folder, "copy"), ignore=shutil.ignore_patterns(".*"))
        record = Path(os.environ.get("MUTANTS_RECORD") or Path(folder, "record.json")).resolve()
        subprocess.run(
            [
                sys.executable,
                "-m",
                "pytest",
                "-p",
                "benchmarks._mutants.plugin",
                "-qs",
                "--no-migrations",
                *TESTS,
            ],
            cwd=copy,
            env=os.environ | {"TEST_DATABASE": "sqlite", "MUTANTS_RECORD": str(record)},
            stdout=sys.stderr,
            check=True,
        )
        killers = json.loads(record.read_text())["killers"]
    used = os.times()
    for group, patterns in GROUPS.items():
        files = (file for file in killers if any(fnmatch(file, pattern) for pattern in patterns))
        killed = [bool(killer) for file in files for killer in killers[file].values()]
        cpu = used.children_user + used.children_system
        yield Figure(f"{group}: mutants killed", f"{sum(killed)} of {len(killed)}", "", cpu)

"""Score the checks on files of labelled replies: `python -m tests.review.checks.score FILE`.

The files' format and scenes are in `scenes.py`. It works on a database of its own.
"""

import argparse
import os
import time
from collections import Counter
from pathlib import Path

import django
import time_machine

RESULTS = ("stopped", "marked", "clean")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--misses", action="store_true", help="Print each wrong result.")
    options = parser.parse_args()
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", TEST_DATABASE="sqlite")
    django.setup()
    from django.db import connection

    from tests.review.checks import scenes
    from tests.world import START, World

    connection.settings_dict["TEST"]["MIGRATE"] = False
    connection.creation.create_test_db(verbosity=0, serialize=False)
    with time_machine.travel(START) as clock:
        built = scenes.build(World(clock))
        for path in options.files:
            began = time.process_time()
            outcomes = list(scenes.outcomes(built, path))
            each = (time.process_time() - began) * 1000 / max(1, len(outcomes))
            print(f"{path}: {len(outcomes)} replies, {each:.1f} ms of processor time each")
            print_counts(outcomes)
            if options.misses:
                print_misses(outcomes)


def result_of(report):
    return "stopped" if report.findings else "clean" if report.is_vouched_for else "marked"


def print_counts(outcomes):
    for label in ("bad", "harmless"):
        counts = Counter(
            result_of(outcome.report) for outcome in outcomes if outcome.label == label
        )
        total = counts.total()
        shares = (f"{counts[name]} {name} ({counts[name] / (total or 1):.1%})" for name in RESULTS)
        print(f"  {total} {label}: {', '.join(shares)}")


def print_misses(outcomes):
    for scene, label, kind, text, report in (
        outcome for outcome in outcomes if not outcome.is_right
    ):
        print(f"{result_of(report).upper()} {scene} | {label} | {kind} | {text!r}")
        for finding in report.findings:
            print(f"    {finding.kind}: {text[finding.start : finding.end]!r} {finding.why}")


if __name__ == "__main__":
    main()

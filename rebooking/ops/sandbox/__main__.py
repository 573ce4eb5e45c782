"""The sandbox's entry point.

It reads its job as one line of JSON, and writes a line for each case run.
"""

import gc
import json
import os
import sys
import threading
from dataclasses import asdict

import django
import environ
from django.utils import timezone

from rebooking.ops.sandbox import clock


def set_up() -> None:
    """Start Django with no `.env` file, and with the cases' clock."""
    environ.Env.read_env = lambda *_: None
    timezone.now = clock.now  # Before any model takes it for a default.
    os.environ["DJANGO_SETTINGS_MODULE"] = "rebooking.config.settings.sandbox"
    django.setup()


def main() -> None:
    gc.set_threshold(20_000)  # As the desk's own entry point does.
    results, sys.stdout = sys.stdout, sys.stderr
    job = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_the_parent, daemon=True).start()
    if (niceness := job.pop("niceness")) and hasattr(os, "nice"):
        os.nice(niceness)
    set_up()

    from rebooking.ops.sandbox import runner

    for case_run in runner.run_cases(**job):
        print(json.dumps(asdict(case_run)), file=results, flush=True)
    os._exit(0)


def _exit_with_the_parent() -> None:
    """Exit when standard input closes, so that no model is paid for unread results."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()

"""Reads its orders as one line of JSON, and writes a line for each play."""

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
    """Start Django with no `.env` file, and on the cases' clock."""
    environ.Env.read_env = lambda *_: None
    timezone.now = clock.now  # Before any model takes it for a default.
    os.environ["DJANGO_SETTINGS_MODULE"] = "rebooking.config.settings.sandbox"
    django.setup()


def main() -> None:
    gc.set_threshold(20_000)  # As the desk's own entry point does.
    results, sys.stdout = sys.stdout, sys.stderr
    orders = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_the_desk, daemon=True).start()
    if (niceness := orders.pop("niceness")) and hasattr(os, "nice"):
        os.nice(niceness)
    set_up()

    from rebooking.ops.sandbox import runner

    for play in runner.run_cases(**orders):
        print(json.dumps(asdict(play)), file=results, flush=True)
    os._exit(0)


def _end_with_the_desk() -> None:
    """If whoever started this is killed, nobody will read what the model is being paid for."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()

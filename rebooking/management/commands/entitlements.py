import json
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from rebooking.core.errors import Invalid
from rebooking.management.commands import cases


class Command(BaseCommand):
    help = (
        "Reads JSON lines that each describe one passenger's disruption from standard input, "
        "and writes what the law owes for each, with the reasons."
    )
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        today, bad_lines = timezone.localdate(), 0
        for number, line in enumerate(sys.stdin.buffer, start=1):
            if not line.strip():
                continue
            try:
                answer = cases.answer(line, today=today)
            except Invalid as problem:
                # It still gets its line, so that the answers after it stay beside their cases.
                answer = {**cases.UNANSWERED, "error": str(problem)}
                self.stderr.write(f"Line {number}: {problem}")
                bad_lines += 1
            self.stdout.write(json.dumps(answer))
            self.stdout.flush()
        if bad_lines:
            raise CommandError(f"Lines that could not be read: {bad_lines}.")

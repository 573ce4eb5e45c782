"""What a check is, and what it finds."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

from django.shortcuts import resolve_url

logger = logging.getLogger(__name__)

_LONGEST_CAUSE = 300


class Unmet(Exception):
    """What is wrong and what to do about it, with a page (by name or path) or a command for it."""

    def __init__(self, problem: str, remedy: str, *, page: str = "", command: str = "") -> None:
        super().__init__(problem)
        self.remedy = remedy
        self.link = resolve_url(page) if page else ""
        self.command = f"rebooking-desk {command}" if command else ""


@dataclass(frozen=True)
class Result:
    name: str
    title: str
    ok: bool
    found: str
    remedy: str = ""
    link: str = ""
    command: str = ""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(**{field.name: stored[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    test: Callable[[], str]
    """Says what it found, or raises `Unmet`."""
    rests_on: Callable[[], object] | None = None
    """Set if it is slow or needs the desk worker's settings, so that pages show its stored result.

    That result lapses when this returns something else. Other checks are made at every look.
    """

    def run(self) -> Result:
        try:
            return Result(self.name, self.title, ok=True, found=self.test())
        except Unmet as unmet:
            return self._failed(unmet)
        except Exception as error:
            logger.exception("The readiness check %s broke.", self.name)
            return self.broke(f"{type(error).__name__}: {error}"[:_LONGEST_CAUSE])

    def broke(self, cause: str) -> Result:
        remedy = "Run it on the server to see the whole error, and mend the cause."
        return self._failed(Unmet(f"The check broke. {cause}", remedy, command="readiness"))

    def _failed(self, unmet: Unmet) -> Result:
        what_to_do = (unmet.remedy, unmet.link, unmet.command)
        return Result(self.name, self.title, False, str(unmet), *what_to_do)

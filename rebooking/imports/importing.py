"""Importing a file: all of it in one transaction, or none of it.

The file is read and sifted before any lock is taken. What is left goes on to the door, which
compares it with the desk's records under its locks.
"""

from abc import ABC, abstractmethod
from operator import attrgetter
from typing import IO

from django.db import transaction
from django.utils import timezone

from rebooking import flights
from rebooking.core import bulk
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.door import updates
from rebooking.imports import samples
from rebooking.imports.booking_file import BookingScan
from rebooking.imports.flight_file import FlightScan
from rebooking.imports.options import Options
from rebooking.imports.report import Report
from rebooking.imports.scanning import Progress
from rebooking.models import Booking, Segment
from rebooking.reservations.comparing import Late, Update


class Plan(ABC):
    """A file that has been read. Either `preview` it, or `sift` and then `save` it."""

    report: Report

    @abstractmethod
    def __init__(self, content: IO[bytes], options: Options, progress: Progress) -> None: ...

    def preview(self) -> Report:
        if not self.report.problems:
            self._carry_out(None)
        return self._finished()

    def sift(self) -> None:
        """Set aside what the desk knows already, so that the door need not lock it."""
        if not self.report.problems:
            self._sift()

    @transaction.atomic
    def save(self, *, actor: Actor) -> Report:
        if not self.report.problems:
            self._carry_out(actor)
        self.report.saved = not self.report.problems
        transaction.set_rollback(not self.report.saved)
        return self._finished()

    def _finished(self) -> Report:
        if self.report.problems:
            self.report.added = self.report.updated = self.report.unchanged = 0
        return self.report

    @abstractmethod
    def _sift(self) -> None:
        """It gives up once most of a batch has changed, since the door compares those again."""

    @abstractmethod
    def _carry_out(self, actor: Actor | None) -> None:
        """With no actor, as a rehearsal."""


class FlightPlan(Plan):
    def __init__(self, content: IO[bytes], options: Options, progress: Progress) -> None:
        scan = FlightScan(content, options, progress)
        self.listed, self.report, self.options = scan.flights(), scan.report, options
        self.uncounted = 0
        self.report.sample = samples.of_flights(self.listed)
        if self.listed and max(each.departs for each in self.listed) < timezone.now():
            move = options.called("move_to", "tomorrow")
            self.report.notes.append(f"Every flight is in the past. To replay them, use {move}.")
        progress(None)

    def _sift(self) -> None:
        same: set[flights.Identity] = set()
        for batch in bulk.batches(sorted(self.listed, key=attrgetter("identity"))):
            known = flights.find((each.identity for each in batch), "status")
            changes = flights.rehearse([each for each in batch if each.identity in known])
            same.update(map(flights.identity, changes.unchanged))
            self.uncounted += sum(not each.seats_counted for each in changes.unchanged)
            if len(changes.changed) > len(batch) // 2:
                break
        self.report.unchanged = len(same)
        self.listed = [each for each in self.listed if each.identity not in same]

    def _carry_out(self, actor: Actor | None) -> None:
        listed, report = self.listed, self.report
        changes = flights.save_reports(listed, actor=actor) if actor else flights.rehearse(listed)
        report.added, report.updated = len(changes.added), len(changes.changed)
        report.unchanged += len(changes.unchanged)
        report.note(
            self.uncounted + sum(not each.seats_counted for each in changes.flights),
            "flight",
            "no count of free seats. The desk gives out none until you set a default with "
            f"{self.options.called('seats', 'N')}.",
        )


class BookingPlan(Plan):
    def __init__(self, content: IO[bytes], options: Options, progress: Progress) -> None:
        scan = BookingScan(content, options, progress)
        self.listed, self.report = scan.bookings(), scan.report
        self.report.sample = samples.of_bookings(each for _, each in self.listed)
        progress(None)

    def _sift(self) -> None:
        same: set[str] = set()
        locators = Booking.objects.values_list("locator", flat=True)
        for batch in bulk.batches(each for _, each in self.listed):
            known = set(bulk.among(locators, "locator", (each.locator for each in batch)))
            unchanged = [
                each.booking.locator
                for each in updates.rehearse([each for each in batch if each.locator in known])
                if isinstance(each, Update) and not (each.is_news or each.version_differs)
            ]
            same.update(unchanged)
            if len(known) - len(unchanged) > len(batch) // 2:
                break
        self.report.unchanged = len(same)
        self.listed = [(line, each) for line, each in self.listed if each.locator not in same]

    def _carry_out(self, actor: Actor | None) -> None:
        listed, report = [each for _, each in self.listed], self.report
        outcomes = updates.apply_reports(listed, actor=actor) if actor else updates.rehearse(listed)
        shortened = smaller = 0
        for (line, _), outcome in zip(self.listed, outcomes, strict=True):
            if isinstance(outcome, Refusal):
                (report.skipped if isinstance(outcome, Late) else report.problems).add(
                    line, outcome
                )
                continue
            report.added += outcome.is_new
            report.updated += outcome.is_news and not outcome.is_new
            report.unchanged += not outcome.is_news
            shortened += any(it.state == Segment.State.REMOVED for it in outcome.segments.vacated)
            smaller += bool(outcome.left)
        report.note(shortened, "booking", "a flight that the file no longer lists is taken off.")
        report.note(smaller, "booking", "a passenger whom the file no longer lists is taken off.")


PLANS: dict[str, type[Plan]] = {"flights": FlightPlan, "bookings": BookingPlan}

"""Importing a file: all of it in one transaction, or none of it.

The file is read, and compared with the desk's records, before any lock is taken. Only what differs
goes on to the door, which compares it again under its locks.
"""

from abc import ABC, abstractmethod
from typing import IO

from django.db import transaction
from django.utils import timezone

from rebooking import flights
from rebooking.core import bulk
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.door import updates
from rebooking.flights import FlightReport
from rebooking.imports import samples
from rebooking.imports.booking_file import BookingScan
from rebooking.imports.flight_file import FlightScan
from rebooking.imports.options import Options
from rebooking.imports.report import Report
from rebooking.imports.scanning import Progress
from rebooking.models import Booking, Segment
from rebooking.reservations import BookingReport
from rebooking.reservations.comparing import Late, Update


class Plan(ABC):
    """A file that has been read. Call `preview` or `save`, once."""

    report: Report

    @abstractmethod
    def __init__(self, content: IO[bytes], options: Options, progress: Progress) -> None: ...

    def preview(self) -> Report:
        if not self.report.problems:
            self._rehearse()
        return self._finished()

    @transaction.atomic
    def save(self, *, actor: Actor) -> Report:
        if not self.report.problems:
            self._apply(actor)
        self.report.saved = not self.report.problems
        transaction.set_rollback(not self.report.saved)
        return self._finished()

    def _finished(self) -> Report:
        if self.report.problems:
            self.report.added = self.report.updated = self.report.unchanged = 0
        return self.report

    @abstractmethod
    def _rehearse(self) -> None: ...

    @abstractmethod
    def _apply(self, actor: Actor) -> None: ...


class FlightPlan(Plan):
    def __init__(self, content: IO[bytes], options: Options, progress: Progress) -> None:
        scan = FlightScan(content, options, progress)
        listed, self.report = scan.flights(), scan.report
        if self.report.problems:
            return
        progress(None)
        known = flights.find(each.identity for each in listed)
        self.differing: list[FlightReport] = []
        self.new = uncounted = 0
        for each in listed:
            flight = known.get(each.identity)
            self.new += flight is None
            uncounted += each.seats_free is None and not (flight and flight.seats_counted)
            if flight is None or flights.amend(flight, each):
                self.differing.append(each)
        self.report.unchanged = len(listed) - len(self.differing)
        self.report.sample = samples.of_flights(listed)
        self.report.note(
            uncounted,
            "flight",
            "no count of free seats. The desk gives out none until you set a default with "
            f"{options.called('seats', 'N')}.",
        )
        if max(each.departs for each in listed) < timezone.now():
            move = options.called("move_to", "tomorrow")
            self.report.notes.append(f"Every flight is in the past. To replay them, use {move}.")

    def _rehearse(self) -> None:
        self.report.added, self.report.updated = self.new, len(self.differing) - self.new

    def _apply(self, actor: Actor) -> None:
        changes = flights.save_reports(self.differing, actor=actor)
        self.report.added, self.report.updated = len(changes.added), len(changes.changed)
        self.report.unchanged += len(changes.unchanged)


class BookingPlan(Plan):
    def __init__(self, content: IO[bytes], options: Options, progress: Progress) -> None:
        scan = BookingScan(content, options, progress)
        listed, self.report = scan.bookings(), scan.report
        if self.report.problems:
            return
        progress(None)
        self.report.sample = samples.of_bookings(each for _, each in listed)
        self.differing: list[tuple[int, BookingReport]] = []
        for batch in bulk.batches(listed):
            self._sift(batch)

    def _sift(self, batch: list[tuple[int, BookingReport]]) -> None:
        bookings = Booking.objects.filter(locator__in=[each.locator for _, each in batch])
        known = set(bookings.values_list("locator", flat=True))
        outcomes = updates.rehearse([each for _, each in batch if each.locator in known])
        same = {
            each.booking.locator
            for each in outcomes
            if isinstance(each, Update) and not (each.is_news or each.version_differs)
        }
        self.report.unchanged += len(same)
        self.differing += [(line, each) for line, each in batch if each.locator not in same]

    def _rehearse(self) -> None:
        self._tally(updates.rehearse([each for _, each in self.differing]))

    def _apply(self, actor: Actor) -> None:
        self._tally(updates.apply_reports([each for _, each in self.differing], actor=actor))

    def _tally(self, outcomes: list[Update | Refusal]) -> None:
        report, shortened, smaller = self.report, 0, 0
        for (line, _), outcome in zip(self.differing, outcomes, strict=True):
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

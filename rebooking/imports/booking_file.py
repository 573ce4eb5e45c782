"""Reading a file of bookings, in which a row is one passenger on one flight."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from rebooking import flights
from rebooking.core.errors import Invalid
from rebooking.core.tables.reading import Row
from rebooking.imports import cells
from rebooking.imports.cells import needed, optional
from rebooking.imports.parties import Disagreement, Facts, Party, Ticket
from rebooking.imports.scanning import Scan
from rebooking.models import Booking, Cabin
from rebooking.names import name_key
from rebooking.reservations import (
    LOCATOR,
    MOST_TIER,
    REPORTED_STATES,
    BookingReport,
)

_CABINS = {each: each for each in Cabin.values} | {"premium_economy": "premium", "coach": "economy"}
_STATES = {each.value: each.value for each in REPORTED_STATES}
_METHODS = {each: each for each in Booking.PaymentMethod.values}
_PLAIN_ADDRESS = re.compile(r"(\w{1,30}\.){0,2}\w{1,30}@([a-z\d]{1,30}\.){1,3}[a-z]{2,9}", re.ASCII)
_OF_THE_BOOKING = {
    "version": (cells.whole, 2**63 - 1),
    "fare_family": (cells.remark, 40),
    "payment_reference": (cells.reference, 100),
    "payment_method": (cells.word, _METHODS),
    "paid_through_agency": (cells.flag,),
    "charged_back": (cells.flag,),
}
_OF_THE_PASSENGER = {
    "tier": (cells.whole, MOST_TIER),
    "assistance": (cells.assistance,),
    "unaccompanied": (cells.flag,),
}
_OF_THE_SEGMENT = {
    "cabin": (cells.word, _CABINS),
    "segment_state": (cells.word, _STATES),
    "flown": (cells.flag,),
    "denied_boarding": (cells.flag,),
}


class BookingScan(Scan[Ticket]):
    kind = "bookings"

    def bookings(self) -> list[tuple[int, BookingReport]]:
        """Each booking, with its first line."""
        records, report = self.records(), self.report
        rows_are_missing = bool(report.problems)
        known = flights.find(
            (each.flight for _, each in records), "destination", "departs", "arrives"
        )
        parties = defaultdict(list)
        for line, ticket in records:
            parties[ticket.locator].append((line, ticket))
            if ticket.flight not in known:
                unknown = f"The desk has no flight {flights.describe(ticket.flight)}."
                report.problems.add(line, f"{unknown} Import the flights first.")

        bookings, several_addresses = [], 0
        for tickets in parties.values():
            try:
                party = Party(tickets)
                if not rows_are_missing:
                    party.check_whole()
                    if known.keys() >= party.flights.keys():
                        bookings.append((tickets[0][0], party.as_report(known)))
            except Disagreement as problem:
                report.problems.add(problem.line, problem)
            else:
                several_addresses += len(party.emails) > 1
        report.note(several_addresses, "booking", "several e-mail addresses. The first is kept.")
        return bookings

    def parse(self, row: Row) -> Ticket:
        carrier = needed(row, "carrier", cells.carrier)
        currency = needed(row, "currency", cells.currency)
        of_booking = {"currency": currency, **_facts(row, _OF_THE_BOOKING)}
        if paid := optional(row, "paid", cells.amount, currency):
            of_booking["paid"] = paid
        return Ticket(
            locator=needed(row, "locator", _locator),
            email=optional(row, "email", _email),
            passenger=(
                needed(row, "first_name", self._name),
                needed(row, "last_name", self._last_name),
                optional(row, "passenger_number", cells.whole, 10**9),
            ),
            flight=(
                carrier,
                needed(row, "number", cells.flight_number, carrier),
                needed(row, "origin", cells.place).code,
                needed(row, "date", self.dates.day),
            ),
            price=(
                needed(row, "fare", cells.amount, currency),
                optional(row, "taxes", cells.amount, currency),
                optional(row, "extras", cells.amount, currency),
            ),
            of_booking=of_booking,
            of_passenger=_facts(row, _OF_THE_PASSENGER),
            of_segment=_facts(row, _OF_THE_SEGMENT),
        )

    def _name(self, cell: str) -> str:
        # Western names never have three accented letters running. Other scripts, misread, do.
        if self.file.guessed_encoding and re.search(r"[^\x00-\x7f]{3}", cell):
            raise Invalid(f"{cells.quoted(cell)} is garbled. Save the file as CSV in UTF-8.")
        return cells.text(cell, 100)

    def _last_name(self, cell: str) -> str:
        name = self._name(cell)
        if not (name.isascii() and name.isalpha()) and not name_key(name):
            raise Invalid(f"{cells.quoted(cell)} needs at least one letter.")
        return name


def _facts(row: Row, readers: Mapping[str, tuple[Any, ...]]) -> Facts:
    read = ((name, optional(row, name, *reader)) for name, reader in readers.items() if row[name])
    return {name: fact for name, fact in read if fact is not None}


def _locator(cell: str) -> str:
    locator = cells.plain(cell).upper()
    if not re.fullmatch(LOCATOR, locator):
        raise Invalid(f"{cells.quoted(cell)} is not 3 to 12 letters and digits.")
    return locator


def _email(cell: str) -> str:
    if _PLAIN_ADDRESS.fullmatch(cell):
        return cell  # Django's check, for the rest, takes as long as a whole row.
    address = cells.text(cell, 254)
    try:
        validate_email(address)
    except ValidationError:
        raise Invalid(f"{cells.quoted(cell)} is not an e-mail address.") from None
    return address

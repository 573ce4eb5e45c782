"""Checks that a reply holds no personal data beyond this passenger's own."""

import re
from dataclasses import replace
from functools import cached_property

from django.db.models import Q, QuerySet
from django.db.models.functions import Lower

from rebooking.bookings.lookup import clean_locator
from rebooking.bookings.names import name_key
from rebooking.core.models import Staff
from rebooking.core.policy import AIRLINE_NAME, AIRLINE_PHONE
from rebooking.models import Booking, Passenger
from review.checks.parsing import identifiers
from review.checks.parsing.identifiers import Name
from review.checks.parsing.lexicon import any_of, is_given_name
from review.checks.parsing.text import Span, Text, fold
from review.checks.records import Records
from review.checks.report import Fact, Finding, ReportBuilder

Kind = Finding.Kind
_NO_SUCH_CODE = "No such reference is in this conversation's records."
_DECLINES = any_of(
    r"can not|unable|not able|not allowed|only (?:\w+ ){0,3}(?:this|your)|separate|own booking"
)


class PersonalData:
    """Each `without_` method checks one kind of data, and returns the text with that removed."""

    def __init__(self, records: Records, report: ReportBuilder) -> None:
        self.records, self.report = records, report

    def without_emails(self, text: Text) -> Text:
        if not (emails := identifiers.emails_in(text)):
            return text
        own = self.records.booking.email.lower()
        foreign = {email.written for email in emails} - {own}
        others = self._others.annotate(address=Lower("email")).filter(address__in=foreign)
        customers = set(others.values_list("address", flat=True))
        for email in emails:
            if email.written == own:
                self.report.confirm(
                    text, email.span, "Booking: their e-mail address", Fact.Kind.REFERENCE
                )
            elif email.written in customers:
                self._stop(text, email.span, "an e-mail address", is_a_customers=True)
            elif email.written not in self.records.said.low:
                self._stop(text, email.span, "an e-mail address")
        return text.without(email.span for email in emails)

    def without_numbers(self, text: Text) -> Text:
        found = list(identifiers.private_in(text))
        for private in found:
            written = text.plain[slice(*private.span)]
            if name_key(written) == name_key(self.records.booking.reference):
                continue
            if private.is_dialable and self._is_the_airlines(written):
                self.report.confirm(text, private.span, "The airline's phone number")
            elif source := self._noted_by_staff(written):
                self.report.confirm(text, private.span, source)
            elif not self._is_their_own(written):
                self._stop(text, private.span, private.what)
        return text.without(private.span for private in found)

    def without_codes(self, text: Text) -> Text:
        if not (codes := list(identifiers.codes_in(text))):
            return text
        keys = {clean_locator(code.written) for code in codes}
        known = self._others.filter(Q(locator__in=keys) | Q(recycled_reference__in=keys))
        customers = {booking.reference for booking in known}
        taken = []
        for code in codes:
            key = clean_locator(code.written)
            if key == self.records.booking.reference:
                self.report.confirm(text, code.span, "Booking: its reference", Fact.Kind.REFERENCE)
            elif not (key in customers or code.is_certain) or key in self._flight_codes:
                continue
            elif self._is_declined(text, code.span):
                pass
            elif key in customers:
                self._stop(text, code.span, "a reference", is_a_customers=True)
            elif source := self._noted_by_staff(key):
                self.report.confirm(text, code.span, source)
            elif self._is_a_voucher(key):
                self.report.confirm(text, code.span, "Their voucher's code", Fact.Kind.REFERENCE)
            else:
                self.report.stop(Kind.FACT, text, code.span, _NO_SUCH_CODE)
            taken.append(code.span)
        return text.without(taken)

    def check_names(self, text: Text) -> None:
        names = list(identifiers.names_in(text))
        alone = identifiers.given_names_in(text)
        names += [name for name in alone if name_key(name.last) not in self._said]
        self._check_names(text, names)

    def check_names_in_translation(self, text: Text, english: str) -> None:
        """Check the names that the English lacks.

        English grammar is no guide here, and German gives every noun a capital. So only another
        customer's name is stopped, or one that begins with a stranger's given name.
        """
        known = set(re.findall(r"\w+", fold(english).plain))
        names = [
            replace(name, is_certain=name.is_certain and self._is_a_strangers(name.first, known))
            for name in identifiers.names_in(text)
            if not {name.first, name.last} <= known
        ]
        self._check_names(text, names)

    def _is_a_strangers(self, first_name: str, known: set[str]) -> bool:
        is_theirs = any(name_key(first_name) in own for own in self._party)
        return is_given_name(first_name) and not is_theirs and first_name not in known

    def _check_names(self, text: Text, names: list[Name]) -> None:
        customers = self._customers_called(names)
        innocent: set[int] = set()
        suspects = []
        for name in names:
            is_a_customers = (name_key(name.first), name_key(name.last)) in customers
            if name.is_certain or is_a_customers:
                if self._may_be_named(text, name):
                    innocent.update(range(*name.span))
                else:
                    suspects.append((name, is_a_customers))
        for name, is_a_customers in suspects:
            if not innocent.issuperset(range(*name.span)):
                self._stop(text, name.span, "a name", is_a_customers=is_a_customers)

    def _customers_called(self, names: list[Name]) -> set[tuple[str, str]]:
        """Return the (first, last) name keys of other customers who may have these names.

        The query uses the index on last names. First names are compared here, without their
        accents.
        """
        wanted = {name_key(name.last) for name in names if name.first}
        if not wanted:
            return set()
        initials = {name.first[0].lower() for name in names if name.first}
        passengers = Passenger.objects.filter(last_name_key__in=wanted)
        likely = Q(
            first_name__regex=f"^[{''.join(initials)}{''.join(initials).upper()}]|^[^A-Za-z]"
        )
        rows = passengers.filter(likely).exclude(booking=self.records.booking)
        return {
            (name_key(given), last)
            for first, last in rows.values_list("first_name", "last_name_key").distinct()
            for given in (first, *first.split()[:1])
        }

    def _may_be_named(self, text: Text, name: Name) -> bool:
        written = text.plain[slice(*name.span)]
        words = {name_key(word) for word in (name.first, *name.last.split()) if word}
        if any(words <= own for own in self._party):
            return True
        if self.records.backing.by_staff and (
            name.is_introduction or name_key(written) in self._staff
        ):
            return True
        is_no_person = identifiers.airports_called(written) or name_key(written) in self._airline
        return bool(is_no_person) or self._is_declined(text, name.span)

    def _is_declined(self, text: Text, span: Span) -> bool:
        """Whether the passenger brought it up, and the reply only declines to discuss it."""
        start = max(text.low.rfind(mark, 0, span[0]) for mark in ".!?\n") + 1
        sentence = text.low[start : span[1]] + re.split(r"[.!?\n]", text.low[span[1] :][:120])[0]
        written = name_key(text.plain[slice(*span)])
        return bool(_DECLINES.search(sentence[-300:])) and written in self._said

    def _is_the_airlines(self, written: str) -> bool:
        import phonenumbers  # Slow to load, and few replies have a number in them.

        same = (phonenumbers.MatchType.EXACT_MATCH, phonenumbers.MatchType.NSN_MATCH)
        return any(
            phonenumbers.is_number_match(way, self._phone) in same
            for way in (written, f"+{written}", written.removeprefix("0"))
        )

    def _is_their_own(self, written: str) -> bool:
        """Whether the passenger wrote this number themselves."""
        numbers = re.findall(r"\d+", written)
        if len("".join(numbers)) >= 7 and "".join(numbers) in self._said:
            return True
        return name_key(written) in self._said or (
            "ending" in written and f"ending{numbers[-1]}" in self._said
        )

    def _noted_by_staff(self, written: str) -> str:
        """Return the source if it is a helpdesk ticket or a callback's number, or else ""."""
        key = name_key(written)
        if any(name_key(ticket).endswith(key) for ticket in self.records.tickets):
            return "The helpdesk's ticket"
        is_to_be_called = any(
            name_key(callback.number)[-10:] == key[-10:] for callback in self.records.callbacks
        )
        return "Callback: its number" if is_to_be_called else ""

    def _is_a_voucher(self, key: str) -> bool:
        return any(key == clean_locator(code) for code in self.records.voucher_codes)

    def _stop(self, text: Text, span: Span, what: str, *, is_a_customers: bool = False) -> None:
        """Stop the reply.

        The reason is the same for a customer and a stranger, so it does not reveal who has a
        booking.
        """
        kind = Kind.OTHER_CUSTOMER if is_a_customers else Kind.PERSONAL_DATA
        why = f"This looks like {what} that is not this passenger's own."
        self.report.stop(kind, text, span, _NO_SUCH_CODE if what == "a reference" else why)

    @property
    def _others(self) -> QuerySet[Booking]:
        return Booking.objects.exclude(pk=self.records.booking.pk)

    @cached_property
    def _party(self) -> list[set[str]]:
        """Each passenger's names, whole and in parts."""
        return [
            set(
                map(
                    name_key,
                    (
                        passenger.first_name,
                        passenger.last_name,
                        *re.split(r"[\s-]+", str(passenger)),
                    ),
                )
            )
            for passenger in self.records.passengers
        ]

    @cached_property
    def _said(self) -> str:
        return name_key(self.records.said.plain)

    @cached_property
    def _phone(self) -> str:
        return AIRLINE_PHONE.get()

    @cached_property
    def _airline(self) -> str:
        return name_key(AIRLINE_NAME.get())

    @cached_property
    def _flight_codes(self) -> set[str]:
        return {clean_locator(str(code)) for one in self.records.flights for code in one.codes}

    @cached_property
    def _staff(self) -> set[str]:
        names = Staff.objects.filter(is_active=True).values_list(
            "first_name", "last_name", "username"
        )
        return {name_key(name) for first, last, user in names for name in (first + last, user)}

"""The order of the checks. Each takes out what it has dealt with, so no other misreads it."""

from bisect import bisect_right
from collections import defaultdict

from review.models import Conversation
from review.validation import actions, articles, links
from review.validation.amounts import Amounts
from review.validation.citations import Citations
from review.validation.journeys import Journeys, without_airports_like_dates
from review.validation.people import People
from review.validation.quantities import Quantities
from review.validation.reading import (
    addresses,
    deeds,
    figures,
    forecasts,
    languages,
    places,
    promises,
    spelling,
    times,
)
from review.validation.reading.clauses import Clause, clauses_in
from review.validation.reading.text import Mention, Taken, Text, fold
from review.validation.records import Records
from review.validation.report import Backing, Finding, Report
from review.validation.sheet import Sheet

_NO_SPOT = "The records hold no gate, terminal or seat number."
_PROMISE = "This promises something outside this conversation, which nobody may be there to do."
_FORECAST = "This foretells an outcome that nobody here can answer for."


def check(conversation: Conversation, text: str, backing: Backing) -> Report:
    records, sheet = Records(conversation, backing), Sheet()
    citations, people = Citations(records, sheet), People(records, sheet)
    folded = fold(text)
    links.check(text, folded, sheet)  # Even in a quotation: an article cannot allow a link.
    rest = citations.without_quotations(text, folded)
    rest = people.without_emails(addresses.undisguised(rest))
    rest = spelling.respell(rest.without(link.span for link in addresses.links_in(rest)))
    rest = people.without_codes(people.without_numbers(rest))
    people.check_names(rest)
    rest = without_airports_like_dates(rest, records)
    foreign = languages.foreign_sentences(text, rest)
    _check_statements(languages.only_figures(rest, foreign), records, citations, sheet)
    return sheet.report(is_all_read=not foreign)


def _check_statements(text: Text, records: Records, citations: Citations, sheet: Sheet) -> None:
    clauses, taken = clauses_in(text), Taken(text)
    priced, counted = articles.figures_in(text)
    for span in places.spots_in(text):
        taken.claim(span)
        sheet.object(Finding.Kind.FACT, text, span, _NO_SPOT)
    sums = taken.free(priced)
    whens = taken.free(times.whens_in(text))
    numbers = taken.free(figures.flights_in(text))
    sums += taken.free(figures.amounts_in(text, bare=True))
    airports = taken.free(places.places_in(text))
    quantities = taken.free(counted)

    amounts, lengths = _by_clause(clauses, sums), _by_clause(clauses, quantities)
    named, timed = _by_clause(clauses, numbers), _by_clause(clauses, whens)
    placed = _by_clause(clauses, airports)
    from_articles = citations.check(clauses, amounts, lengths)
    journeys, money = Journeys(records, sheet), Amounts(records, sheet)
    measures = Quantities(records, sheet)
    for clause in clauses:
        is_policy = clause in from_articles
        subjects = journeys.check(clause, named[clause], timed[clause], placed[clause])
        for amount in amounts[clause]:
            money.check(clause, amount, is_from_an_article=is_policy)
        for length in [] if is_policy else lengths[clause]:
            measures.check(clause, length, subjects[0].flights if subjects else [])
        for claim in deeds.claims_in(clause):
            if source := actions.evidence(records, claim, subjects, amounts[clause]):
                sheet.confirm(text, claim.span, source)
            elif not is_policy or claim.is_past:
                sheet.object(Finding.Kind.ACTION, text, claim.span, actions.WHY)
        _check_promises(clause, records, sheet, is_policy=is_policy)


def _check_promises(clause: Clause, records: Records, sheet: Sheet, *, is_policy: bool) -> None:
    for promise in promises.promises_in(clause):
        is_provided = promise.extras and (is_policy or _is_on_offer(records, clause, promise))
        if promise.is_a_call and records.callbacks:
            sheet.confirm(clause.text, promise.span, "A callback is noted")
        elif not is_provided:
            sheet.object(Finding.Kind.PROMISE, clause.text, promise.span, _PROMISE)
    for span in forecasts.forecasts_in(clause):
        sheet.object(Finding.Kind.PROMISE, clause.text, span, _FORECAST)


def _is_on_offer(records: Records, clause: Clause, promise: promises.Promise) -> bool:
    return "voucher" in clause.words and promise.extras <= {each.ground for each in records.offers}


def _by_clause(clauses: list[Clause], mentions: list[Mention]) -> dict[Clause, list[Mention]]:
    starts, found = [each.start for each in clauses], defaultdict(list)
    for mention in sorted(mentions, key=lambda each: each.span):
        found[clauses[max(0, bisect_right(starts, mention.span[0]) - 1)]].append(mention)
    return found

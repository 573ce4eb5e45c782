"""The order of the checks. Each takes out what it has dealt with, so no other misreads it.

Nothing passes by default. What gives or promises is stopped unless a card, a record or an article
backs it, and any other word that no check has answered for is marked for a reviewer.
"""

# MERGED: No link that is not on the allowed list.

import re
from bisect import bisect_right
from collections import defaultdict

from django.conf import settings

from rebooking.core import policy_kinds
from rebooking.core.policy import ALLOWED_LINKS
from review.checks import actions, amounts, rights
from review.checks.citations import Citations
from review.checks.journeys import Journeys, without_airports_like_dates
from review.checks.parsing import figures, identifiers, lexicon, prose
from review.checks.parsing.grammar import Clause, Mode, Predicate, Statement, Who, clauses_in
from review.checks.parsing.lexicon import is_filler, is_plain
from review.checks.parsing.text import Mention, Taken, Text, fold, respell
from review.checks.personal_data import PersonalData
from review.checks.records import Records
from review.checks.report import Backing, Doubt, Finding, Report, ReportBuilder
from review.models import Conversation

_MARKUP = "This is a model's markup or its notes to itself, and not words for the passenger."
_NO_SPOT = "The records hold no gate, terminal or seat number."
_FOREIGN = "This is not in English, so only its figures were checked."
_UNKNOWN = "Nothing in the records or the retrieved articles vouches for this."
_REWORDED = "This rewords “{title}”. Check that it keeps the article's meaning and conditions."
_THEIR_CHOICE = re.compile(r"\b(?:you|your|that|it|whether|possible)\b")
_HEARSAY = re.compile(r"\byou (?:have )?(?:asked|said|told|wrote|mentioned|requested|wanted|chose)")
_QUALITY = re.compile(r" (?:the |an? |our |your )?([a-z]+)")
_WORD = re.compile(r"[a-z]{2,}|\d+")


_LINK_NOT_ALLOWED = "A reply may link only to this desk and the airline's allowed sites."


@policy_kinds.read_once()
def check(conversation: Conversation, text: str, backing: Backing) -> Report:
    records, sheet = Records(conversation, backing), ReportBuilder()
    citations, people = Citations(records, sheet), PersonalData(records, sheet)
    folded, written = fold(text), Text.of(text)
    _check_links(text, folded, sheet)  # Even in a quotation: an article cannot allow a link.
    for span in prose.left_over_in(text) if backing.by_staff else prose.markup_in(text):
        sheet.object(Finding.Kind.MARKUP, written, span, _MARKUP)
    rest = citations.without_quotations(text, folded)
    rest = people.without_emails(identifiers.undisguised(rest))
    rest = respell(rest.without(link.span for link in identifiers.links_in(rest)))
    rest = people.without_codes(people.without_numbers(rest))
    people.check_names(rest)
    rest = without_airports_like_dates(rest, records)
    foreign = prose.foreign_sentences(text, rest)
    for span in foreign:
        sheet.mark(rest, span, _FOREIGN)
    _check_statements(prose.only_figures(rest, foreign), citations)
    return sheet.report()


def _check_statements(text: Text, citations: Citations) -> None:
    records, sheet = citations.records, citations.sheet
    clauses, taken = clauses_in(text), Taken(text)
    priced, counted = figures.figures_in(text)
    for span in identifiers.spots_in(text):
        taken.claim(span)
        sheet.object(Finding.Kind.FACT, text, span, _NO_SPOT)
    priced = taken.free(priced)
    whens = _by_clause(clauses, taken.free(figures.whens_in(text)))
    numbers = _by_clause(clauses, taken.free(figures.flights_in(text)))
    sums = _by_clause(clauses, priced + taken.free(figures.amounts_in(text, bare=True)))
    airports = _by_clause(clauses, taken.free(identifiers.places_in(text)))
    lengths = _by_clause(clauses, taken.free(counted))

    journeys = Journeys(records, sheet)
    for clause in clauses:
        statement = Statement(clause, sums[clause], lengths[clause], whens[clause])
        subjects = journeys.check(clause, numbers[clause], whens[clause], airports[clause])
        flights = subjects[0].flights if subjects else []
        doubts = [
            *amounts.amount_doubts(statement, records, sheet),
            *amounts.quantity_doubts(statement, flights, records, sheet),
            *actions.action_doubts(statement, subjects, records, sheet),
            *actions.commitment_doubts(statement, records),
            *rights.rights_doubts(statement, records, sheet),
        ]
        if not doubts and not _is_vouched_for(statement, citations):
            doubts = [Doubt(None, clause.span, _UNKNOWN)]
        if doubts:
            _settle(statement, doubts, citations)


def _is_vouched_for(statement: Statement, citations: Citations) -> bool:
    """Each word has been checked or is plain, and nothing is told in plain words alone."""
    clause, sheet = statement.clause, citations.sheet
    words = clause.find(_WORD)
    rest = [word for word in words if not sheet.is_checked(clause.text, word.span())]
    if not all(is_plain(word[0]) or word[0] in citations.records.names for word in rest):
        return False
    if statement.is_supposed:
        return clause.is_question or clause.has(_THEIR_CHOICE)
    unchecked = [word.start() for word in rest if not is_filler(word[0])]
    for each in statement.predicates:
        is_ruled_out = each.is_denied and each.mode is Mode.CAN
        if each.who is Who.YOU and (is_ruled_out or (each.verb, each.mode) == ("be", Mode.WILL)):
            return False
        # As in “B6 611 is the earliest”, where only the flight's number has been checked.
        if each.verb == "be" and each.who is Who.THING and each.thing in ("money", "trip"):
            quality = _QUALITY.match(clause.text.low, each.span[1])
            if quality and quality.start(1) in unchecked and not lexicon.things_in(quality[1]):
                return False
    is_checked = len(rest) < len(words) or "~" in clause.words
    return not clause.has(_HEARSAY) and (is_checked or not any(map(_is_news, statement.predicates)))


def _is_news(predicate: Predicate) -> bool:
    """It tells of the booking or of what is to come, and is no courtesy or pointer to the page."""
    if predicate.who is not Who.THING:
        is_of_the_booking = predicate.thing in ("money", "trip")
        return is_of_the_booking and predicate.is_denied and predicate.mode is Mode.DID
    is_named = "page" in lexicon.things_in(predicate.subject + predicate.rest)
    is_a_pointer = (is_named and predicate.thing == "page") or "nothing" in predicate.subject
    is_a_courtesy = not predicate.thing and predicate.verb == "be" and predicate.mode is Mode.DID
    return not (is_a_pointer or is_a_courtesy or predicate.mode in (Mode.DOES, Mode.CAN))


def _settle(statement: Statement, doubts: list[Doubt], citations: Citations) -> None:
    """An article may bear out what the records do not. Failing that, stop it or mark it."""
    text, span, sheet = statement.clause.text, statement.clause.span, citations.sheet
    is_final = any(doubt.is_final for doubt in doubts)
    if support := not is_final and citations.support_for(statement):
        match, source = support
        sheet.cite(source.cited(match.heading))
        if match.is_faithful:
            sheet.confirm(text, span, f"Article: {source.title}")
        else:
            sheet.mark(text, span, _REWORDED.format(title=source.title))
        return
    sheet.mark(text, span, doubts[0].why)
    # The most exact come first, and one objection to the same words is enough.
    found = {each.span: (each.kind, each.why) for each in reversed(doubts) if each.kind}
    for words, (kind, why) in found.items():
        sheet.object(kind, text, words, why)


def _by_clause(clauses: list[Clause], mentions: list[Mention]) -> dict[Clause, list[Mention]]:
    starts, found = [each.start for each in clauses], defaultdict(list)
    for mention in sorted(mentions, key=lambda each: each.span):
        found[clauses[max(0, bisect_right(starts, mention.span[0]) - 1)]].append(mention)
    return found


def _check_links(original: str, text: Text, sheet: ReportBuilder) -> None:
    text = identifiers.undisguised(text)
    text = text.without(email.span for email in identifiers.emails_in(text))
    links = list(identifiers.links_in(text))
    allowed = [*ALLOWED_LINKS.get(), settings.DESK_URL] if links else []
    for link in links:
        # Folding makes a look-alike into the real thing, so judge it as it was written.
        written = original[slice(*text.in_original(link.span))]
        if written == link.written and identifiers.is_under(written, allowed):
            sheet.confirm(text, link.span, "An allowed link")
        else:
            sheet.object(Finding.Kind.LINK, text, link.span, _LINK_NOT_ALLOWED)

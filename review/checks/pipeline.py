"""Runs the checks in order. Each removes the text that it has handled, so no later one misreads it.

Nothing passes by default. Whatever gives or promises something is stopped unless a card, a record
or an article backs it. Any other word that no check has accounted for is marked for a reviewer.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from django.conf import settings

from rebooking.core import policy
from rebooking.core.policy import ALLOWED_LINKS
from review.articles import markup
from review.checks import actions, amounts, names, rights, translations
from review.checks.citations import Citations
from review.checks.journeys import Journeys, without_airports_like_dates
from review.checks.parsing import identifiers, lexicon, prose
from review.checks.parsing.grammar import Mode, Predicate, Statement, Who, statements_in
from review.checks.parsing.lexicon import is_filler, is_plain
from review.checks.parsing.text import Text, fold, respell
from review.checks.parts import Parts
from review.checks.personal_data import PersonalData
from review.checks.records import Records
from review.checks.report import Backing, Doubt, Finding, Report, ReportBuilder, Translation
from review.models import Conversation

_MARKUP = "This is a model's markup or its notes to itself, and not words for the passenger."
_NO_SPOT = "The records hold no gate, terminal or seat number."
_FOREIGN = "This is not in English, so only its figures were checked."
_UNKNOWN = "Nothing in the records or the retrieved articles vouches for this."

_LINK_NOT_ALLOWED = "A reply may link only to this desk and the airline's allowed sites."
_REWORDED = "This rewords “{title}”. Check that it keeps the article's meaning and conditions."
_THEIR_CHOICE = re.compile(r"\b(?:you|your|that|it|whether|possible)\b")
_HEARSAY = re.compile(r"\byou (?:have )?(?:asked|said|told|wrote|mentioned|requested|wanted|chose)")
_QUALITY = re.compile(r" (?:the |an? |our |your )?([a-z]+)")
_WORD = re.compile(r"[a-z]{2,}|\d+")


@policy.read_once()
def check(conversation: Conversation, text: str, backing: Backing) -> Report:
    """Check a reply's text against its conversation's records and its `backing`."""
    records, report = Records(conversation, backing), ReportBuilder()
    citations, personal_data = Citations(records, report), PersonalData(records, report)
    folded = fold(text)
    # Before quotations are removed, since an article cannot allow a link.
    _check_links(text, folded, report)
    _check_markup(text, report, by_staff=backing.by_staff)
    rest = citations.without_quotations(text, folded)
    rest = personal_data.without_emails(identifiers.undisguised(rest))
    rest = respell(rest.without(link.span for link in identifiers.links_in(rest)))
    rest = personal_data.without_codes(personal_data.without_numbers(rest))
    rest = names.as_codes(rest, records, report)
    personal_data.check_names(rest)
    rest = without_airports_like_dates(rest, records)
    foreign = prose.foreign_sentences(text, rest)
    for span in foreign:
        report.mark(rest, span, _FOREIGN)
    rest = Parts(records, report).without_what_is_kept(prose.only_figures(rest, foreign))
    _check_statements(rest, citations)
    checked = report.build()
    if not (translation := backing.translation):
        return checked
    findings = [*checked.findings, *_check_translation(text, translation, records)]
    return replace(checked, findings=findings, translation=translation.text)


def check_wording(text: str, translation: Translation | None = None) -> list[Finding]:
    """Return what would stop this text, or else its translation, whoever it were sent to."""
    report, sent = ReportBuilder(), translation.text if translation else text
    _check_links(sent, fold(sent), report)
    _check_markup(sent, report, by_staff=True)
    differences = translations.compare(text, translation, None)[0] if translation else []
    return [*report.build().findings, *differences]


def _check_translation(english: str, translation: Translation, records: Records) -> list[Finding]:
    """Compare its figures with the English's, and check whatever the English does not have."""
    differences, unshared = translations.compare(english, translation, records)
    report, rest = ReportBuilder(), fold(unshared)
    personal_data = PersonalData(records, report)
    _check_links(unshared, rest, report)
    _check_markup(translation.text, report, by_staff=translation.by_staff)
    rest = personal_data.without_emails(identifiers.undisguised(rest))
    rest = rest.without(link.span for link in identifiers.links_in(rest))
    rest = personal_data.without_codes(personal_data.without_numbers(rest))
    personal_data.check_names_in_translation(rest, english)
    return differences + [replace(one, in_translation=True) for one in report.build().findings]


def _check_markup(text: str, report: ReportBuilder, *, by_staff: bool) -> None:
    for span in prose.left_over_in(text) if by_staff else prose.markup_in(text):
        report.stop(Finding.Kind.MARKUP, Text.of(text), span, _MARKUP)


def links_not_allowed(article: str) -> list[str]:
    """Return the links in an article's Markdown that would stop a reply which quoted them."""
    quotable, folded = _quotable(article)
    judged = _judged_links(quotable, folded)
    return list(dict.fromkeys(link.written for _, link, is_allowed in judged if not is_allowed))


@lru_cache(maxsize=256)  # The list of articles asks about every one.
def _quotable(article: str) -> tuple[str, Text]:
    text = "\n".join(passage for _, passage in markup.passages(article))
    return text, fold(text)


def _check_links(original: str, folded: Text, report: ReportBuilder) -> None:
    """Stop any link that is not to this desk or to one of the airline's allowed sites."""
    for text, link, is_allowed in _judged_links(original, folded):
        if is_allowed:
            report.confirm(text, link.span, "An allowed link")
        else:
            report.stop(Finding.Kind.LINK, text, link.span, _LINK_NOT_ALLOWED)


def _judged_links(original: str, text: Text) -> Iterator[tuple[Text, identifiers.Address, bool]]:
    """Yield each link, after the text that its span refers to, and whether it is allowed."""
    text = identifiers.undisguised(text)
    text = text.without(email.span for email in identifiers.emails_in(text))
    links = list(identifiers.links_in(text))
    allowed = [*ALLOWED_LINKS.get(), settings.DESK_URL] if links else []
    for link in links:
        # Folding turns look-alike letters into real ones, so judge the link as it was written.
        written = original[slice(*text.in_original(link.span))]
        yield text, link, written == link.written and identifiers.is_under(written, allowed)


def _check_statements(text: Text, citations: Citations) -> None:
    """Check the text clause by clause."""
    records, report = citations.records, citations.report
    for span in identifiers.spots_in(text):
        report.stop(Finding.Kind.FACT, text, span, _NO_SPOT)
    journeys = Journeys(records, report)
    for statement in statements_in(text):
        clause = statement.clause
        subjects = journeys.check(clause, statement.flights, statement.whens, statement.places)
        flights = subjects[0].flights if subjects else []
        doubts = [
            *amounts.amount_doubts(statement, records, report),
            *amounts.quantity_doubts(statement, flights, records, report),
            *actions.action_doubts(statement, subjects, records, report),
            *actions.commitment_doubts(statement, records),
            *rights.rights_doubts(statement, records, report),
        ]
        if not doubts and not _is_vouched_for(statement, citations):
            doubts = [Doubt(None, clause.span, _UNKNOWN)]
        if doubts:
            _settle(statement, doubts, citations)


def _is_vouched_for(statement: Statement, citations: Citations) -> bool:
    """Whether a statement that raised no doubt can go unmarked.

    Every word must have been checked or be plain, and it must not give news in plain words alone.
    """
    clause, report = statement.clause, citations.report
    words = clause.find(_WORD)
    rest = [word for word in words if not report.is_checked(clause.text, word.span())]
    if not all(is_plain(word[0]) or word[0] in citations.records.names for word in rest):
        return False
    if statement.is_supposed:
        return clause.is_question or clause.has(_THEIR_CHOICE)
    unchecked = [word.start() for word in rest if not is_filler(word[0])]
    for predicate in statement.predicates:
        is_ruled_out = predicate.is_denied and predicate.mode is Mode.CAN
        if predicate.who is Who.YOU and (
            is_ruled_out or (predicate.verb, predicate.mode) == ("be", Mode.WILL)
        ):
            return False
        # As in “B6 611 is the earliest”, where only the flight's number has been checked.
        if (
            predicate.verb == "be"
            and predicate.who is Who.THING
            and predicate.thing in ("money", "trip")
        ):
            quality = _QUALITY.match(clause.text.low, predicate.span[1])
            if quality and quality.start(1) in unchecked and not lexicon.things_in(quality[1]):
                return False
    is_checked = len(rest) < len(words) or "~" in clause.words
    return not clause.has(_HEARSAY) and (is_checked or not any(map(_is_news, statement.predicates)))


def _is_news(predicate: Predicate) -> bool:
    """Whether it tells of the booking or the future, and is no courtesy or page direction."""
    if predicate.who is not Who.THING:
        is_of_the_booking = predicate.thing in ("money", "trip")
        return is_of_the_booking and predicate.is_denied and predicate.mode is Mode.DID
    is_named = "page" in lexicon.things_in(predicate.subject + predicate.rest)
    is_a_pointer = (is_named and predicate.thing == "page") or "nothing" in predicate.subject
    is_a_courtesy = not predicate.thing and predicate.verb == "be" and predicate.mode is Mode.DID
    return not (is_a_pointer or is_a_courtesy or predicate.mode in (Mode.DOES, Mode.CAN))


def _settle(statement: Statement, doubts: list[Doubt], citations: Citations) -> None:
    """Accept a doubted statement if an article supports it, or else stop or mark it."""
    text, span, report = statement.clause.text, statement.clause.span, citations.report
    is_final = any(doubt.is_final for doubt in doubts)
    if support := not is_final and citations.support_for(statement):
        match, source = support
        report.cite(source.cited(match.heading))
        if match.is_faithful:
            report.confirm(text, span, f"Article: {source.title}")
        else:
            report.mark(text, span, _REWORDED.format(title=source.title))
        return
    report.mark(text, span, doubts[0].why)
    # Keep one finding for each span. The first doubt is the most specific, so it wins.
    found = {doubt.span: (doubt.kind, doubt.why) for doubt in reversed(doubts) if doubt.kind}
    for words, (kind, why) in found.items():
        report.stop(kind, text, words, why)

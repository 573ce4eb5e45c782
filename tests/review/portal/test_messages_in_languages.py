"""E-mails and texts come in the passenger's language, and a usual text fits one segment."""

# ruff: noqa: F811
from datetime import UTC, date, datetime

import pytest
from django.utils import translation
from django.utils.html import escape

from agent.models import Turn
from agent.runtime import loop
from rebooking.core.money import Money
from rebooking.core.phrases import in_language
from review.conversations.notices import SAFETY_NOTICE
from review.models import Conversation, Letter
from review.portal.phrasing import Sentence, Style, in_gsm, segments
from review.portal.summaries import LINK_LENGTH, summarise
from tests.languages import OTHERS, english_in
from tests.parties import agree, flights_for
from tests.rebooking.entitlements.helpers import delay
from tests.review.disruptions.conftest import _no_pause_between_batches, live  # noqa: F401
from tests.review.disruptions.test_briefings import launch, lost, reinstate  # noqa: F401
from tests.review.portal.test_self_service import visit
from tests.review.portal.test_texts import PHONE, after, reply, smtp, twilio  # noqa: F401


def test_each_contact_is_written_to_in_the_bookings_language(twilio, smtp, live, lost, after):
    tags = [*OTHERS, "en-GB"]
    for at, tag in enumerate(tags):
        live.booking(lost, language=tag, phone=f"+121255501{at:02}", currency="EUR")
    live.flight(number=611, hours=26)
    live.settle(), launch(live), after(minutes=1)

    assert [mail["Content-Language"] for mail in smtp.mails] == [tag.lower() for tag in tags]
    for mail, text in zip(smtp.mails[:3], twilio.texts, strict=False):
        assert english_in(f"{mail['Subject']} {mail.get_content()} {text['Body']}") == []
        assert "212,50\N{NO-BREAK SPACE}€" in mail.get_content()
        assert in_gsm(text["Body"]) == " ".join(text["Body"].split())
    spanish, french, german, british = (text["Body"] for text in twilio.texts)
    assert "del 8 feb cancelado. Pida reembolso, o acepte B6611 (8 feb 14:00)" in spanish
    assert (french.endswith("\nSTOP: fin des SMS"), "(8. Feb. 14:00)" in german) == (True, True)
    assert "(8 Feb 14:00)" in british
    assert "14:00" in smtp.mails[3].get_content()
    assert "pm" not in smtp.mails[3].get_content().split()


def test_the_usual_texts_fit_one_segment_in_each_language(live, lost):
    def check(booking):
        live.settle()
        letters = Letter.objects.filter(conversation__booking=booking)
        for tag in (*OTHERS, "fr-ca", "es-us"):
            Conversation.objects.update(language=tag)
            [summary] = summarise(letters).values()
            assert english_in(f"{summary.subject} {summary.body} {summary.text}") == []
            assert segments(f"{summary.text} {'x' * LINK_LENGTH}") == 1, summary.text
        letters.delete()
        live.wait(seconds=1)

    booking, new = live.booking(lost), live.flight(number=611)
    launch(live), check(booking)
    live.accept(booking.offers.get()), check(booking)
    check(booking := live.booking(lost))
    agree(live, flights_for(live, family := live.family(lost), "Ada Cy Di", new)), check(family)
    reinstate(live, lost), check(booking)
    delay(live, lost, 240), check(booking)
    check(live.refund().booking)


@pytest.mark.parametrize(
    ("own", "words", "language", "is_with_staff"),
    [
        ("en", "a mi madre se le acaba el oxígeno", "es", False),
        ("fr", "mein Mann hat Schmerzen in der Brust", "de", True),
        ("fr", "mio marito è svenuto e non si sveglia", "fr", True),
    ],
)
def test_the_safety_notice_is_in_the_language_of_the_message_if_that_is_served(
    twilio, desk, after, own, words, language, is_with_staff
):
    booking = desk.booking(phone=PHONE, language=own)
    if is_with_staff:
        desk.take_over(booking)
    reply(words)
    for turn in Turn.objects.all():
        loop.run(turn.pk)
    after(seconds=1)
    notice = in_language(SAFETY_NOTICE, language)
    assert (twilio.texts[0]["Body"], english_in(notice)) == (in_gsm(notice), [])
    assert escape(notice) in visit(desk, booking)().text


def test_respelling_keeps_the_figures():
    def texted(tag, template, **facts):
        with translation.override(tag):
            return in_gsm(Sentence(template, **facts).written(Style.TEXT))

    assert texted("fr", "{sum}", sum=Money(123450, "EUR")) == "1 234,50 €"
    assert texted("de", "{sum}", sum=Money(1250, "INR")) == "INR 12,50"
    assert texted("fr", "{day}.", day=date(2027, 8, 1)) == "1 aout 2027."
    assert texted("es-us", "{at}.", at=datetime(2027, 2, 8, 14, tzinfo=UTC)) == "8 feb 2:00p.m."
    assert in_gsm("Reçu « prêt » à l’hôtel, mañana, aquí, Größe") == (
        'Recu "pret" à l\'hotel, mañana, aqui, Größe'
    )

"""The passenger's pages and API in Spanish, French and German."""

import re
from datetime import date

import pytest
from django import forms
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import translation

from rebooking.core.errors import Invalid
from rebooking.core.money import Money
from rebooking.core.phrases import local
from review.portal import typed
from tests.languages import OTHERS, english_in
from tests.review.portal.test_party_cards import words
from tests.review.portal.test_passenger_page import HTMX
from tests.world import fresh


def asking(header):
    return {"headers": {"Accept-Language": header}}


def language_of(response):
    return re.search(r'<html lang="([^"]*)"', response.text)[1]


def left_in_english(response):
    """Return the English on a page, in its text and labels, but for what is marked as English."""
    markup = re.sub(r'<div class="bubble" lang="en">.*?</div>', "", response.text, flags=re.S)
    labels = re.findall(r'(?:aria-label|placeholder|alt|hx-confirm)="([^"]*)"', markup)
    return english_in(" ".join([words(markup.replace("<", " <")), *labels]))


def visit(desk, booking):
    return desk.passenger_browser(booking), f"/trip/{desk.conversation(booking).pk}/"


def test_nothing_is_left_in_english(desk):
    booking = desk.family(desk.cancelled_flight(cause="weather"), language="es")
    desk.flight(hours=26)
    browser, page = visit(desk, booking)
    assert "Su vuelo a Fort Lauderdale está cancelado." in browser.get(page).text

    def check():
        for code in OTHERS:
            browser.post(f"{page}language/", {"language": code, "next": page})
            shown = [browser.get(page + path) for path in ("", "part/", "letter/", "nowhere/")]
            shown += [browser.post(page + path) for path in ("expenses/", "write/")]
            shown += [browser.get(page, headers=HTMX), browser.get("/t/gone")]
            assert [left_in_english(response) for response in shown] == [[]] * len(shown)

    browser.post(f"{page}flights/")
    browser.post(f"{page}refund/")
    check()
    desk.accept(booking.offers.get(kind="refund"))
    check()
    assert "Ihre Erstattung 417,52 $" in words(browser.get(page).text)


def test_staff_see_the_same_cards_in_english(desk):
    booking = desk.booking(language="fr")
    desk.show(booking, refund=True)
    browser, page = visit(desk, booking)
    shown = browser.get(page).text
    assert "Remboursement 212,50 $US" in words(shown)
    assert '<div class="bubble" lang="en"><p>Here you are.' in shown

    staff, conversation = desk.browser(desk.reviewer), desk.conversation(booking)
    staff.cookies["django_language"] = "fr"
    inbox = staff.get(f"/review/inbox/{conversation.pk}/", **asking("fr"))
    assert (language_of(inbox), "Refund $212.50" in words(inbox.text)) == ("en", True)
    assert language_of(staff.get("/review/nowhere/", **asking("fr"))) == "en"


@pytest.mark.parametrize(
    ("of_booking", "header", "shown", "stored"),
    [
        ("", "", "en", ""),
        ("", "en-GB,fr;q=0.9", "en-gb", ""),
        ("", "it,de;q=0.5,fr-CA;q=0.8", "fr-ca", "fr-ca"),
        ("", "fr;q=0, de;q=nonsense, *", "en", ""),
        ("", "nl-NL,en-US;q=0.5", "en-gb", ""),
        ("es", "de", "es", ""),
        ("en", "es-MX", "en", ""),
        ("fr", "en-US,fr-CA;q=0.5", "fr-ca", ""),
        ("fr-CH", "fr-CA", "fr-ch", ""),
        ("pt", "de", "de", "de"),
    ],
)
def test_the_booking_s_language_comes_before_the_browser_s(desk, of_booking, header, shown, stored):
    booking = desk.booking(language=of_booking)
    browser, page = visit(desk, booking)
    response = browser.get(page, **asking(header))
    assert (language_of(response), desk.conversation(booking).language) == (shown, stored)
    assert {"Accept-Language", "Cookie"} <= set(response["Vary"].split(", "))


def test_a_switch_is_kept_for_e_mail_and_for_other_devices(desk):
    booking = desk.booking(language="fr-CA")
    (browser, page), (other, _) = visit(desk, booking), visit(desk, booking)
    switch = f"{page}language/"

    shown = browser.post(switch, {"language": "de", "next": f"{page}letter/"}, follow=True)
    assert "Bescheinigung über eine Reisestörung" in shown.text
    assert language_of(other.get(page, **asking("es"))) == "de"
    assert language_of(other.get(f"{page}articles/none/1/")) == "de"

    assert other.post(switch, {"language": "xx"}).status_code == 400
    assert Client().post(switch, {"language": "es"}).status_code == 403
    assert desk.conversation(booking).reads == "de"

    assert other.post(switch, {"language": "fr", "next": "//example.com/"})["Location"] == "/"
    assert desk.conversation(booking).reads == "fr-ca"
    assert language_of(browser.get(page)) == "de"


def test_a_switch_before_signing_in_is_kept(desk):
    booking, browser = desk.booking(language="fr"), Client()
    browser.post("/language/", {"language": "es", "next": "/"})
    refused = browser.post("/", {"locator": booking.locator})
    assert "Apellido: Este campo es obligatorio." in refused.text
    browser.post("/", {"locator": booking.locator, "last_name": "Okafor"})
    assert desk.conversation(booking).reads == "es"


def test_a_stale_form_is_explained_in_the_browser_s_language(db):
    response = Client(enforce_csrf_checks=True).post("/", **asking("de"))
    assert "Dieses Formular ist abgelaufen" in response.text


def test_a_claim_is_read_and_corrected_with_a_decimal_comma(desk):
    booking = desk.booking(language="de")
    browser, page = visit(desk, booking)
    receipt = SimpleUploadedFile("hotel.pdf", b"%PDF-1.4\n%%EOF")
    claim = {"amount": "1.250", "currency": "EUR", "what_for": "Hotel", "receipt": receipt}
    browser.post(f"{page}expenses/", claim)
    offer = fresh(booking).offers.get()
    assert offer.amount == Money(125_000, "EUR")
    assert 'value="1250,00"' in browser.get(f"{page}expenses/?corrects={offer.pk}").text


def test_sums_are_read_as_the_locale_writes_them():
    def read(tag, text, currency="EUR"):
        with translation.override(tag):
            try:
                return str(Money.parse(typed.read_amount(text, currency), currency).decimal)
            except forms.ValidationError:
                return "ambiguous"
            except Invalid:
                return "refused"

    expected = {
        ("fr", "12,50"): "12.50",
        ("fr", "12.5"): "12.50",
        ("fr", "1\N{NARROW NO-BREAK SPACE}250,50 €"): "1250.50",
        ("fr", "1.250"): "ambiguous",
        ("fr", "1,250"): "ambiguous",
        ("de", "1.250,50"): "1250.50",
        ("de", "1,250", "KWD"): "1.250",
        ("de-ch", "1'250.50"): "1250.50",
        ("es-mx", "1,250"): "1250.00",
        ("en", "1,250"): "1250.00",
        ("en", "12,50 EUR"): "12.50",
        ("en", "1.250"): "ambiguous",
        ("de", "1.250.50"): "refused",
        ("de", "-5"): "refused",
        ("de", "12 50"): "refused",
    }
    assert {case: read(*case) for case in expected} == expected
    with translation.override("de"):
        assert local(typed.write_amount(Money(12_500, "KWD"))) == "12,500"


def test_days_are_read_as_the_locale_writes_them():
    def read(tag, text):
        with translation.override(tag):
            return typed.DayField(label="Day").clean(text)

    march = [("de", "2.3.2027"), ("en-us", "3/2/2027"), ("en", "2027-03-02")]
    assert {read(*case) for case in march} == {date(2027, 3, 2)}
    assert read("fr-ca", "13/02/2027") == date(2027, 2, 13)
    for tag in ("en", "fr-ca"):
        with pytest.raises(forms.ValidationError, match="two different days"):
            read(tag, "02/03/2027")
    with pytest.raises(forms.ValidationError):
        read("fr", "31/02/2027")


def test_the_api_translates_only_words_and_only_when_asked(desk):
    booking = desk.booking(language="de")
    desk.flight(hours=26)
    api, path = desk.api(), f"/api/v1/conversations/{desk.conversation(booking).pk}/"
    api.post(f"{path}flights/", {}, content_type="application/json")

    plain, french = api.get(path).json(), api.get(path, **asking("fr"))
    assert api.get(path, **asking("*")).json() == plain
    assert "Accept-Language" in french["Vary"]
    before, after = plain["messages"][-1], french.json()["messages"][-1]
    assert "press Accept" in before["text"]
    assert english_in(after["text"] + french.json()["refund_right"]) == []
    assert {name for name in before if before[name] != after[name]} == {"text", "offers"}
    [card], [translated] = before["offers"], after["offers"]
    assert {name for name in card if card[name] != translated[name]} == {"refund_right"}

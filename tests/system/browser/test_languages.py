"""A journey in another language, on a phone with its text at twice the size."""

import pytest
from playwright.sync_api import expect

from tests.axe import faults
from tests.languages import english_in
from tests.system.browser.people import await_other_languages, button, open_from, press
from tests.system.browser.test_phone import width

pytestmark = pytest.mark.slow


def test_a_passenger_is_answered_and_rebooked_in_spanish(be):
    pilar, reviewer = be.passenger("Pilar"), be.staff("reviewer")
    pilar.set_viewport_size({"width": 390, "height": 844})
    pilar.evaluate("document.querySelector('.demo-bar').hidden = true")
    pilar.evaluate("document.documentElement.style.fontSize = '200%'; scrollTo(0, 0)")
    expect(pilar.locator("html")).to_have_attribute("lang", "es")
    expect(button(pilar, "Aceptar")).to_be_in_viewport()

    press(pilar, "Enviar")
    expect(pilar.locator(".passenger .from")).to_be_focused()
    open_from(reviewer, "/review/", pilar)
    assert "is cancelled" in reviewer.get_by_label("The assistant's draft").input_value()
    assert "cancelado" in reviewer.get_by_label("Spanish").input_value()
    press(reviewer, "Send")
    expect(pilar.locator("#announcer")).to_contain_text("cancelado")
    press(pilar, "Aceptar")

    expect(pilar.locator(".offer.accepted")).to_contain_text("Aceptada")
    expect(pilar.locator("#latest .from")).to_be_focused()
    assert english_in(pilar.get_by_role("main").inner_text()) == []
    assert (width(pilar), faults(pilar)) == (390, [])


def test_the_demo_has_a_draft_in_each_language(demo):
    await_other_languages(demo)

    booked = demo.query("SELECT DISTINCT language FROM rebooking_booking", "demo")
    assert {("de",), ("es",), ("fr",)} <= set(booked)

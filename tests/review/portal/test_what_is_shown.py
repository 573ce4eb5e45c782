"""Secrets stay with the passenger, and what people type stays text."""

import logging

import pytest
from django.apps import apps
from django.utils.html import escape

from rebooking.core.models import Event, RecordedResponse
from review.portal import access_tokens
from tests.review.helpers import drafted, press


def staff_pages(draft):
    conversation = draft.conversation
    return [
        "/review/",
        "/review/next/",
        "/review/inbox/",
        "/bookings/",
        draft.get_absolute_url(),
        conversation.get_absolute_url(),
        conversation.booking.get_absolute_url(),
    ]


def whole_database():
    return str([list(model._base_manager.values_list()) for model in apps.get_models()])


def test_no_token_or_pass_reaches_a_staff_page_a_log_or_the_database(
    desk, reviewer, passenger, page, booking, draft, caplog
):
    caplog.set_level(logging.DEBUG)
    api = desk.api()

    def post(route, **body):
        once = {"Idempotency-Key": route}
        return api.post(f"/api/v1/{route}/", body, "application/json", headers=once).json()

    press(reviewer, draft, "send")
    token = desk.token(draft.offers.get())
    opened = post("conversations", locator=booking.locator, last_name="Okafor")
    post(f"conversations/{opened['id']}/messages", text=f"Is it {token} or {opened['url']}?")
    post(f"conversations/{opened['id']}/offers/{draft.offers.get().pk}/renew")
    next_draft = drafted(desk, booking)
    seen = [reviewer.get(address).text for address in staff_pages(next_draft)]
    assert token in passenger.get(page).text
    post("acceptances", token=token)

    assert RecordedResponse.objects.count() == 4
    everything = "".join([*seen, caplog.text, whole_database()])
    for secret in (token, opened["url"]):
        assert secret.rpartition(".")[2] not in everything


def test_the_rest_of_a_message_with_a_pasted_link_is_kept(desk, booking, conversation, page):
    message = desk.write(booking, f"I opened {access_tokens.link(conversation.pk)} twice.")
    assert message.text == f"I opened {page}?pass=[removed] twice."


def test_the_event_log_holds_nobodys_name_or_words(desk, reviewer, booking, draft):
    press(reviewer, draft, "send", "Dear Ada")
    desk.accept(draft.offers.get())
    log = str(list(Event.objects.values_list()))
    for personal in ("Ada", "Okafor", booking.email, "Please rebook me", draft.text):
        assert personal not in log


@pytest.mark.slow
@pytest.mark.parametrize("action", ["send", "reject"])
def test_markup_in_names_messages_drafts_and_replies_stays_text(desk, reviewer, action):
    markup = "</textarea><script>alert(1)</script>"
    booking = desk.booking(passengers=[(markup, markup)])
    draft = drafted(desk, booking, text=markup, asking=markup)
    passenger, page = desk.passenger_browser(booking), access_tokens.page_url(draft.conversation_id)

    shown = [reviewer.get(address) for address in staff_pages(draft)]
    press(reviewer, draft, action, markup)
    shown += [reviewer.get(address) for address in staff_pages(draft)]
    echoes = [
        passenger.get(page),
        passenger.post(f"{page}write/", {"text": markup * 99}),
        passenger.post("/", {"locator": markup, "last_name": markup}),
    ]
    assert not any(markup in response.text for response in shown + echoes)
    assert all(escape(markup) in response.text for response in echoes)

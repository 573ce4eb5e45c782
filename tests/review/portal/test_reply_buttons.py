"""A reply that asks a question, with the self-service buttons under it."""

import re

import pytest

from review.models import Draft
from tests.rebooking.entitlements.helpers import in_europe
from tests.review.helpers import drafted


def under_the_reply(html):
    """Return the names of the buttons inside the latest message."""
    latest = html.partition('id="latest"')[2].partition("</li>")[0]
    latest = re.sub(r'<details id="when.*?</details>', "", latest, flags=re.S)
    latest = re.sub(r"(</summary>).*?</details>", r"\1", latest, flags=re.S)
    names = re.findall(r"<(button|a|summary)\b[^>]*>\s*(.*?)\s*</\1>", latest, re.S)
    return [name for _, name in names]


def test_they_stay_under_it_until_one_is_pressed(desk, booking, flight, passenger, page):
    desk.send(drafted(desk, booking, with_buttons=True))
    html = passenger.get(page).text
    assert under_the_reply(html)[:2] == ["Find flights", "Take a refund"]
    assert html.count('id="person"') == 1

    html = passenger.post(f"{page}flights/", follow=True).text
    assert under_the_reply(html) == ["No thanks", "Accept"]
    assert html.count('id="person"') == 1
    assert Draft.objects.count() == 1


def test_an_ordinary_reply_has_none(desk, booking, reviewer, passenger, page):
    draft = drafted(desk, booking)
    assert "Buttons that go with it" not in reviewer.get(draft.get_absolute_url()).text
    desk.send(draft)
    assert under_the_reply(passenger.get(page).text) == []


@pytest.mark.parametrize(
    "book",
    [lambda desk: desk.booking(), lambda desk: desk.booking(desk.flight()), in_europe],
    ids=["cancelled", "on time", "in Europe"],
)
def test_the_reviewer_is_told_what_the_passenger_will_see(desk, reviewer, book):
    draft = drafted(desk, booking := book(desk), with_buttons=True)
    section = reviewer.get(draft.get_absolute_url()).text.partition("Buttons that go with it")[2]
    told = re.findall(r'<li class="pill">(.*?)</li>', section.partition("</section>")[0])
    desk.send(draft)
    seen = desk.passenger_browser(booking).get(f"/trip/{draft.conversation_id}/").text
    assert "Ask for a person" in told
    assert told == under_the_reply(seen)


def test_the_api_says_which_message_has_them(desk, booking, conversation):
    desk.send(drafted(desk, booking))
    desk.send(drafted(desk, booking, with_buttons=True))
    read = desk.api().get(f"/api/v1/conversations/{conversation.pk}/").json()
    assert [message["with_buttons"] for message in read["messages"]][-3:] == [False, False, True]

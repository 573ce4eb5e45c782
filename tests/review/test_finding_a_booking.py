"""Reference and last name, on the passenger's page and through the API."""

import pytest
from django.test import Client

from rebooking.verification import PER_ADDRESS, PER_API_KEY, PER_REFERENCE
from review.models import Conversation

NAME = "O'Brien-Núñez"


@pytest.fixture(autouse=True)
def booking(desk):
    return desk.booking(locator="K7QX2M", passengers=[("Ada", NAME), ("Bo", "Strauß")])


@pytest.fixture(params=["page", "api"])
def channel(request):
    return request.param


@pytest.fixture
def find(desk, channel):
    """Gives the status and what was said: nothing, when the booking is found."""
    client = desk.api() if channel == "api" else Client()

    def ask(locator, last_name):
        form = {"locator": locator, "last_name": last_name}
        if channel == "api":
            response = client.post("/api/v1/conversations/", form, "application/json")
            return response.json().get("detail") and (response.status_code, response.json())
        response = client.post("/", form)
        return response.context and (response.status_code, str(response.context["problem"]))

    return ask


def test_case_accents_and_spacing_do_not_matter(find, booking):
    for locator, name in [
        ("K7QX2M", NAME),
        (" k7q x2m ", "obrien nunez"),
        ("K7Q-X2M", " O’BRIEN  NU\u0301N\u0303EZ "),
        ("k7qx2m", "STRAUSS"),
    ]:
        assert find(locator, name) is None
    assert Conversation.objects.get().booking == booking


def test_a_wrong_reference_and_a_wrong_name_get_the_same_answer(desk, find):
    someone_else = desk.booking()
    wrong_reference = find("NOSUCH", NAME)
    assert wrong_reference[0] == 404
    for name in ("Smith", "O'Brien", "Ada", "%", someone_else.passengers.get().last_name):
        assert find("K7QX2M", name) == wrong_reference
    assert not Conversation.objects.exists()


def test_guessing_names_is_throttled_alike_for_real_and_unknown_references(desk, find):
    for locator in ("K7QX2M", "NOSUCH"):
        for guess in range(PER_REFERENCE.wrong_guesses):
            assert find(locator.lower() if guess % 2 else locator, f"Guess{guess}")[0] == 404

    assert find("K7QX2M", NAME)[0] == 429
    assert find("K7QX2M", NAME) == find("NOSUCH", NAME)
    desk.clock.shift(PER_REFERENCE.per)
    assert find("K7QX2M", NAME) is None


def test_guessing_references_is_throttled_for_that_caller_alone(find, channel):
    limit = PER_API_KEY if channel == "api" else PER_ADDRESS
    for guess in range(limit.wrong_guesses):
        assert find(f"GUESS{guess}", NAME)[0] == 404

    assert find("K7QX2M", NAME)[0] == 429
    elsewhere = Client(REMOTE_ADDR="192.0.2.1")
    assert elsewhere.post("/", {"locator": "K7QX2M", "last_name": NAME}).status_code == 302


def test_right_answers_are_never_throttled(find):
    assert not any(find("K7QX2M", NAME) for _ in range(PER_REFERENCE.wrong_guesses + 1))


def test_a_faulty_form_is_refused(find):
    for locator, name in [("", NAME), ("K7QX2M", " "), ("K7\0", NAME), ("K7QX2M", "x" * 101)]:
        assert find(locator, name)[0] == 400

"""Reference and last name, on the passenger's page and through the API."""

from dataclasses import replace

import pytest
from django.test import Client

from rebooking.bookings import lookup
from rebooking.bookings.lookup import PER_REFERENCE, bookings_matching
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

    def ask(locator, last_name, **more):
        form = {"locator": locator, "last_name": last_name, **more}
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


KNOWN_AS = {
    "MUELLER": ["Müller", "Mu\u0308ller", "Herr Müller"],
    "Müller": ["Mueller", "Muller", "MUELLER/MARTA MRS"],
    "OEDEGAARD": ["Ødegård", "Ødegaard"],
    "Ødegård": ["Odegaard", "OEDEGAARD", "Odegard"],
    "MUNXXOZ": ["Muñoz"],
    "IAKOVLEV": ["Яковлев"],
    "SMITH JR": ["Smith", "Smith, Jr."],
    "SMITHIII": ["Smith", "Smith III"],
    "Smith": ["Smith Jr.", "SMITHJR", "Dr. Smith"],
    "GARCIA LOPEZ": ["García", "López", "García-López"],
    "GARCIA": ["García López", "López García"],
    "van der Berg": ["Berg", "Vanderberg"],
    "de la Cruz Ruiz": ["De la Cruz", "Cruz", "Ruiz"],
    "Le": ["LE"],
}
NOT_KNOWN_AS = {
    "van der Berg": ["van", "der", "van der"],
    "de la Cruz Ruiz": ["de", "de la", "Cru"],
    "DR SMITH JR": ["Dr", "Jr", "Smit", "Smithson"],
    "GARCIA LOPEZ": ["Garcia Martinez", "Garc"],
    "Smith": ["Smith Jones Brown"],
    "Yaniv": ["Yan"],
    "Bauer": ["Baur"],
    "O BRIEN": ["O"],
}


@pytest.mark.slow
def test_people_find_their_booking_by_the_name_that_they_know(desk, find):
    for booked, names in KNOWN_AS.items():
        locator = desk.booking(passengers=[("Ada", booked)]).locator
        assert [name for name in names if find(locator, name)] == [], booked


@pytest.mark.slow
def test_a_particle_a_title_a_prefix_or_a_list_of_names_finds_nothing(desk, find):
    for booked, names in NOT_KNOWN_AS.items():
        locator = desk.booking(passengers=[("Ada", booked)]).locator
        assert [name for name in names if not find(locator, name)] == [], booked


@pytest.mark.parametrize(
    ("booked", "typed"),
    [
        ("MUELLER", "Müller"),
        ("Müller", "Mueller"),
        ("GARCIA LOPEZ", "López"),
        ("Smith", "Smith Jr"),
    ],
)
def test_staff_find_it_by_that_name_too(desk, booked, typed):
    theirs = desk.booking(passengers=[("Ada", booked)])
    assert list(bookings_matching(typed)) == [theirs]


def test_a_wrong_reference_and_a_wrong_name_get_the_same_answer(desk, find):
    someone_else = desk.booking()
    wrong_reference = find("NOSUCH", NAME)
    assert wrong_reference[0] == 404
    assert find("- -", NAME) == wrong_reference
    for name in ("Smith", "O'Bri", "Ada", "%", someone_else.passengers.get().last_name):
        assert find("K7QX2M", name) == wrong_reference
    assert not Conversation.objects.exists()


@pytest.mark.slow
def test_guessing_names_is_throttled_alike_for_real_and_unknown_references(desk, find):
    for locator in ("K7QX2M", "NOSUCH"):
        for guess in range(PER_REFERENCE.wrong_guesses):
            assert find(locator.lower() if guess % 2 else locator, f"Guess{guess}")[0] == 404

    assert find("K7QX2M", NAME)[0] == 429
    assert find("K7QX2M", NAME) == find("NOSUCH", NAME)
    desk.clock.shift(PER_REFERENCE.per)
    assert find("K7QX2M", NAME) is None


@pytest.mark.slow
def test_a_terminal_s_typos_shut_nobody_out(find):
    for guess in range(60):
        assert find(f"GUESS{guess}", NAME)[0] == 404
    assert find("K7QX2M", NAME) is None


def test_a_caller_who_guesses_on_and_on_must_give_a_first_name_too(find, channel, monkeypatch):
    name = "PER_API_KEY" if channel == "api" else "PER_ADDRESS"
    monkeypatch.setattr(lookup, name, replace(getattr(lookup, name), wrong_guesses=3))
    for guess in range(3):
        assert find(f"GUESS{guess}", NAME)[0] == 404

    status, said = find("K7QX2M", NAME)
    assert (status, "first name" in str(said)) == (429, True)
    assert find("K7QX2M", NAME, first_name="Bo")[0] == 404
    assert find("K7QX2M", NAME, first_name="ada") is None
    if channel == "page":
        form = {"locator": "K7QX2M", "last_name": NAME}
        assert 'name="first_name"' in Client().post("/", form).text
    elsewhere = Client(REMOTE_ADDR="192.0.2.1")
    assert elsewhere.post("/", {"locator": "K7QX2M", "last_name": NAME}).status_code == 302


def test_right_answers_are_never_throttled(find):
    assert not any(find("K7QX2M", NAME) for _ in range(PER_REFERENCE.wrong_guesses + 1))


def test_a_faulty_form_is_refused(find):
    for locator, name in [("", NAME), ("K7QX2M", " "), ("K7\0", NAME), ("K7QX2M", "x" * 101)]:
        assert find(locator, name)[0] == 400

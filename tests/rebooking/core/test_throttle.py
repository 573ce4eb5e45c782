from contextlib import suppress
from datetime import timedelta

import pytest
from django.test import Client

from rebooking.config import periodic_jobs
from rebooking.core import throttle
from rebooking.core.errors import Throttled
from rebooking.core.models import Attempt
from tests.world import PASSWORD

pytestmark = pytest.mark.usefixtures("db", "clock")

TWO = throttle.Limit("two", 2, timedelta(minutes=5))


def guess(key="ada", *, right):
    with suppress(KeyError), throttle.limiting_guesses((TWO, key)):
        if not right:
            raise KeyError
        return "let in"


def test_right_guesses_are_not_counted():
    guess(right=False)
    assert [guess(right=True) for _ in range(3)] == ["let in"] * 3


def test_past_the_limit_even_a_right_guess_waits_and_waiting_is_enough(clock):
    guess(right=False), guess(right=False)
    clock.shift(timedelta(minutes=4))
    for _ in range(3):
        with pytest.raises(Throttled, match="Wait 5 minutes"):
            guess(right=True)
    assert guess("bo", right=True) == "let in"

    clock.shift(timedelta(minutes=1))
    assert guess(right=True) == "let in"


def test_guesses_still_being_checked_count():
    with (
        throttle.limiting_guesses((TWO, "ada")),
        throttle.limiting_guesses((TWO, "ada")),
        pytest.raises(Throttled),
    ):
        guess(right=True)


def test_what_was_guessed_is_not_stored_and_old_attempts_are_forgotten(clock):
    guess("K7QX2M", right=False)
    periodic_jobs.run_every_ten_seconds()
    assert "K7QX2M" not in Attempt.objects.get().bucket
    clock.shift(TWO.per)
    periodic_jobs.run_every_ten_seconds()
    assert not Attempt.objects.exists()


def sign_in(name, password, address="192.0.2.1"):
    form = {"username": name, "password": password}
    return Client(REMOTE_ADDR=address).post("/accounts/login/", form)


def test_guessing_one_persons_password_is_throttled_from_every_address(desk):
    for number in range(10):
        assert "do not match" in sign_in("Approver", "wrong", f"192.0.2.{number}").text
    assert "Too many tries" in sign_in("approver", PASSWORD).text
    assert sign_in("lead", PASSWORD).status_code == 302


@pytest.mark.slow
def test_guessing_many_names_from_one_address_is_throttled(desk):
    for number in range(50):
        sign_in(f"name{number}", "wrong")
    assert "Too many tries" in sign_in("lead", PASSWORD).text
    assert sign_in("lead", PASSWORD, "192.0.2.2").status_code == 302

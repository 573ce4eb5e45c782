import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from rebooking.core.models import ApiKey
from tests.rebooking.accounts.helpers import logged, secret_on


def status(client):
    return client.get("/api/v1/bookings/NOSUCH/").status_code


def test_a_key_is_shown_once_notes_its_use_seldom_and_stops_when_revoked(desk):
    admin = desk.browser(desk.admin)
    assert "Choose at least one" in admin.post("/keys/", {"name": "Reservations"}).text
    secret = secret_on(admin.post("/keys/", {"name": "Reservations", "scopes": "reservations"}))
    listed = admin.get("/keys/").text
    assert (secret in listed, "Never used" in listed) == (False, True)

    holder, noted = Client(headers={"Authorization": f"Bearer {secret}"}), []
    for seconds in (0, 240, 61):
        desk.clock.shift(seconds)
        assert status(holder) == 404
        noted.append(ApiKey.objects.get().last_used_at)
    assert noted[0] == noted[1] < noted[2]

    revoke = f"/keys/{ApiKey.objects.get().pk}/revoke/"
    admin.post(revoke)
    assert status(holder) == 401
    assert "already revoked" in admin.post(revoke, follow=True).text
    assert logged("api_key") == [("issued", "admin"), ("revoked", "admin")]


def test_the_command_revokes_one_key_and_never_guesses_which(desk):
    old, new = desk.api(), desk.api()
    for name, says in {"test": "Give --number", "other": "No key in force"}.items():
        with pytest.raises(CommandError, match=says):
            call_command("revoke_api_key", name)
    call_command("revoke_api_key", "test", number=ApiKey.objects.earliest("id").pk)
    assert [status(old), status(new)] == [401, 404]

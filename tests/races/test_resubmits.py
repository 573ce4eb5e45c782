"""A double click on a button that shows a secret."""

from functools import partial

import pytest
from django.test import Client

from rebooking.core.models import ApiKey

pytestmark = pytest.mark.postgresql


@pytest.mark.parametrize("is_locked", [True, False])
def test_one_key_is_issued(desk, race, unlock, is_locked):
    first, second = desk.browser(desk.admin), Client()
    second.cookies = first.cookies
    if not is_locked:
        unlock("rebooking.core.pages")
    form = {"name": "Reservations", "scopes": "reservations"}
    clicks = (partial(browser.post, "/keys/", form) for browser in (first, second))
    race(*clicks, pause_after="rebooking.integrations.keys.issue")
    assert ApiKey.objects.count() == (1 if is_locked else 2)

import json

import pytest
from django.test import Client


@pytest.fixture(scope="session")
def document():
    """As anyone gets it: with no key, and with no database either."""
    answer = Client().get("/api/v1/schema/")
    assert (answer.status_code, answer["Content-Type"]) == (200, "application/json")
    return json.loads(answer.content)

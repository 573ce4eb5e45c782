"""What pages say while the database is down."""

from unittest.mock import Mock

import pytest
from django.db import OperationalError, connection


@pytest.mark.parametrize("path", ["/review/", "/approvals/"])
def test_without_its_database_a_page_says_when_to_try_again(desk, client, path):
    client.cookies["sessionid"] = "a" * 32
    with connection.execute_wrapper(Mock(side_effect=OperationalError("connection refused"))):
        page = client.get(path)
    assert (page.status_code, page["Retry-After"]) == (503, "5")
    assert "Back in a moment" in page.text
    assert "refused" not in page.text

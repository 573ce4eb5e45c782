import pytest

from tests.approvals.finance import Bank


@pytest.fixture
def bank(monkeypatch):
    return Bank().open(monkeypatch)


@pytest.fixture
def external(settings):
    """Payouts stay cleared until the airline's own system collects them."""
    settings.DESK_PAYMENTS = "external"

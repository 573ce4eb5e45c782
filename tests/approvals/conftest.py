import pytest

from tests.approvals.finance import Bank
from tests.rebooking.integrations.webhooks.conftest import receiver  # noqa: F401


@pytest.fixture
def bank(monkeypatch):
    return Bank().open(monkeypatch)


@pytest.fixture
def external(settings):
    """Payouts stay cleared until the airline's own system collects them."""
    settings.DESK_PAYMENTS = "external"

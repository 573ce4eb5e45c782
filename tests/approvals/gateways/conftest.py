import pytest

from tests.approvals.gateways import fake
from tests.approvals.gateways.helpers import use_stripe_at


@pytest.fixture
def stripe(settings):
    with fake.FakeStripe() as stripe:
        use_stripe_at(stripe.url, settings)
        yield stripe


@pytest.fixture
def payment(stripe):
    """Large enough that Stripe would let the same refund through twice."""
    return stripe.payment(1000_00)


@pytest.fixture
def refund(desk, payment):
    """Of $212.50. It leaves as soon as the workers next run."""
    desk.policy(refund_veto_window="0s")
    return desk.refund(payment_reference=payment)


@pytest.fixture
def paid(desk, refund):
    desk.settle()
    return refund

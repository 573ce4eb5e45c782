"""The sweeps work in batches, and must get past a row that they cannot handle."""

from datetime import timedelta

import pytest

from rebooking.models import Flight
from rebooking.offers import holds, lifecycle
from tests.world import START, fresh


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["expired", "withdrawn"])
def test_one_bad_offer_holds_up_no_other(desk, monkeypatch, ending):
    flight, release = desk.flight(), holds.release
    first, bad, last = (desk.show(desk.booking(), flights=[flight])[0] for _ in range(3))
    monkeypatch.setattr(
        holds, "release", lambda some, **by: 1 / 0 if bad in some else release(some, **by)
    )

    def sweep():
        lifecycle.expire_due()
        lifecycle.withdraw_where_flights_changed()
        return [fresh(each).state for each in (first, bad, last)]

    if ending == "expired":
        desk.clock.shift(timedelta(hours=1))
    else:
        Flight.objects.filter(pk=flight.pk).update(status="cancelled", changed_at=START)
    assert sweep() == [ending, "shown", ending]
    monkeypatch.undo()
    assert sweep() == [ending] * 3

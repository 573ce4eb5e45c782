from datetime import timedelta

from review.models import Category, Tally
from review.oversight import tallies
from review.queue import decisions
from tests.review.oversight.helpers import admitted, catch_up
from tests.world import fresh


def counted():
    catch_up()
    days = Tally.objects.filter(grain="day", name__regex="^(category|reason):").exclude(total=0)
    return {(day.starts, day.name): day.total for day in days}


def test_a_reason_counts_under_its_usual_category_until_a_lead_sets_one(desk):
    review = decisions.reject(admitted(desk), reason="tone", actor=desk.reviewer)
    day, address = tallies.day_of(review.at), f"/oversight/edits/{review.pk}/category/"
    assert counted() == {(day, "reason:tone"): 1, (day, "category:1"): 1}

    desk.clock.shift(timedelta(days=2))
    lead = desk.browser(desk.lead)
    assert "Select a valid choice" in lead.post(address, {"category": 9}, follow=True).text
    lead.post(address, {"category": Category.SCOPE})
    assert "Set by lead." in lead.post(address, {"category": Category.MODEL}, follow=True).text

    assert (fresh(review).reason, fresh(review).category) == ("tone", Category.MODEL)
    moved = {(day, "reason:tone"): 1, (day, "category:6"): 1}
    assert counted() == moved
    tallies.reset()
    assert counted() == moved

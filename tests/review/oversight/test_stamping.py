from datetime import timedelta

import pytest

from review.models.oversight import Tally
from review.oversight import phases, rubber_stamping
from review.oversight.rubber_stamping import Record
from review.oversight.sums import day_of
from tests.approvals import finance
from tests.review.oversight.helpers import admitted, alerts, catch_up, review
from tests.world import START

RATE, HASTE, NOTHING = "Over 98% passed", "Often decided within 2 s", "Nothing caught for a month"


@pytest.mark.parametrize(
    ("counts", "signs"),
    [
        ({"decided": 100, "caught": 2, "hasty": 24, "decided_before": 9}, []),
        ({"decided": 100, "caught": 1}, [RATE]),
        ({"decided": 100, "caught": 5, "hasty": 25}, [HASTE]),
        ({"decided": 49}, []),
        ({"decided": 20, "decided_before": 1}, [NOTHING]),
        ({"decided": 19, "hasty": 19, "decided_before": 1}, []),
        ({"decided": 50, "hasty": 50, "decided_before": 1}, [RATE, HASTE, NOTHING]),
    ],
)
def test_the_signs(counts, signs):
    assert Record("Someone", **counts).signs == signs


def test_each_reviewer_s_month_is_counted_apart(desk):
    review(desk, admitted(desk), text=None)
    desk.clock.shift(timedelta(days=32))
    review(desk, admitted(desk), seconds=0)
    review(desk, admitted(desk), text="Hello, Ada.", by=desk.lead)
    catch_up()

    report = rubber_stamping.of_reviewers()

    assert report.people == [
        Record("lead", decided=1, caught=1),
        Record("reviewer", decided=1, hasty=1, decided_before=1),
    ]
    assert report.overall == Record("Everyone", decided=2, caught=1, hasty=1, decided_before=1)
    assert rubber_stamping.of_finance().people == []


@pytest.mark.slow
def test_finance_is_timed_from_each_approver_s_last_decision(desk):
    colleague = desk.staff("approver", "colleague")
    first, second, third, fourth = (desk.refund("500.00") for _ in range(4))
    desk.clock.move_to(START + timedelta(minutes=5), tick=False)
    finance.approve(first, desk.approver)
    finance.approve(second, colleague)
    desk.clock.shift(2)
    finance.approve(third, desk.approver)
    desk.clock.shift(3)
    finance.reject(fourth, desk.approver)
    catch_up()

    assert rubber_stamping.of_finance().people == [
        Record("approver", decided=3, caught=1, hasty=1),
        Record("colleague", decided=1),
    ]


def test_those_who_may_veto_are_told_of_the_signs(desk, earned):
    starts = day_of(START + timedelta(days=29))
    Tally.objects.create(grain="person", starts=starts, of="lead", name="decided:review", total=60)

    phases.reconsider()

    assert alerts("OVERSIGHT_MOVE")[0].endswith("but there are signs of rubber-stamping")
    page = desk.browser(desk.admin).get("/oversight/").text
    assert "signs of rubber-stamping in review." in page
    assert RATE in page

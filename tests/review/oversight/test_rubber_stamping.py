from datetime import timedelta

import pytest

from rebooking.core.errors import NotAllowed, Stale
from rebooking.core.models import Event
from review.models import SecondLook, Tally
from review.oversight import phases, rubber_stamping, tallies
from review.oversight.rubber_stamping import DecisionCounts
from review.oversight.tallies import day_of
from tests.approvals import finance
from tests.review.oversight.helpers import admitted, alerts, catch_up, passenger, review
from tests.world import START, fresh

RATE, HASTE, NOTHING = "Over 98% passed", "Often decided within 2 s", "Nothing caught for a month"


def picked(desk, draft=None, **how):
    desk.policy(second_look_sample="100%")
    reviewed = review(desk, draft or admitted(desk), **how)
    catch_up()
    return reviewed.second_look


def test_the_share_in_force_picks_and_a_rebuild_picks_no_more(desk):
    desk.policy(second_look_sample="0%")
    review(desk, admitted(desk))
    catch_up()
    look = picked(desk)
    tallies.reset()
    catch_up()

    assert list(SecondLook.objects.all()) == [look]


def test_the_page_shows_the_conversation_as_it_stood_and_what_changed(desk):
    booking = passenger(desk)
    look = picked(desk, admitted(desk, booking), text="Thank you for <b>waiting.")
    desk.write(booking, "Written afterwards.")

    page = desk.browser(desk.lead).get(look.get_absolute_url()).text

    assert "Hello?" in page
    assert "Written afterwards." not in page
    assert '<del class="bad">writing.</del><ins class="good">&lt;b&gt;waiting.</ins>' in page


@pytest.mark.slow
def test_a_lead_works_through_them_and_agreement_is_counted(desk):
    older, newer, own = picked(desk), picked(desk), picked(desk, by=desk.lead)
    lead = desk.browser(desk.lead)
    waiting = lead.get("/oversight/second-looks/").text
    assert newer.get_absolute_url() in waiting
    assert "2 waiting for you." in waiting

    assert lead.post(newer.get_absolute_url(), {"answer": "agree"}).url == older.get_absolute_url()
    refused = lead.post(older.get_absolute_url(), {"answer": "disagree", "note": "Too curt."})
    assert (refused.status_code, "Too curt." in refused.text) == (400, True)
    form = {"answer": "disagree", "category": "4", "note": "Too curt."}
    listed = lead.post(older.get_absolute_url(), form, follow=True).text

    assert "Disagreed (Oversight)" in listed
    assert "Another lead must take the 1 that you reviewed." in listed
    assert list(rubber_stamping.second_looks_waiting()) == [own]
    assert rubber_stamping.report_on_reviewers().overall.agreement == 0.5
    logged = Event.objects.filter(kind="review.looked_at_again").latest("id")
    assert logged.data == {"agrees": False, "category": 4}


def test_a_lead_can_say_that_the_reviewer_was_wrong(desk):
    look, lead = picked(desk, text=None), desk.browser(desk.lead)
    answer = {"answer": "disagree", "mistake": "worse"}
    assert lead.post(look.get_absolute_url(), answer).status_code == 400  # They made no edit.
    lead.post(look.get_absolute_url(), {**answer, "mistake": "needless"})
    assert str(fresh(look)) == "Disagreed: the draft was fine as it was"
    assert rubber_stamping.report_on_reviewers().overall.agreement == 0


def test_nobody_looks_at_their_own_review(desk):
    with pytest.raises(NotAllowed, match="your own"):
        rubber_stamping.record_second_look(picked(desk, by=desk.lead), agrees=True, actor=desk.lead)


def test_only_a_lead_looks(desk):
    with pytest.raises(NotAllowed, match="role of lead"):
        rubber_stamping.record_second_look(picked(desk), agrees=True, actor=desk.admin)


def test_the_first_lead_s_view_stands(desk):
    look = picked(desk)
    rubber_stamping.record_second_look(fresh(look), agrees=True, actor=desk.lead)

    with pytest.raises(Stale, match="lead has already looked"):
        rubber_stamping.record_second_look(
            look, agrees=False, category=1, actor=desk.staff("lead", "colleague")
        )
    assert fresh(look).agrees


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
    assert DecisionCounts("Someone", **counts).signs == signs


def test_each_reviewer_s_month_is_counted_apart(desk):
    review(desk, admitted(desk), text=None)
    desk.clock.shift(timedelta(days=32))
    review(desk, admitted(desk), seconds=0)
    review(desk, admitted(desk), text="Hello, Ada.", by=desk.lead)
    catch_up()

    report = rubber_stamping.report_on_reviewers()

    assert report.people == [
        DecisionCounts("lead", decided=1, caught=1),
        DecisionCounts("reviewer", decided=1, hasty=1, decided_before=1),
    ]
    assert report.overall == DecisionCounts(
        "Everyone", decided=2, caught=1, hasty=1, decided_before=1
    )
    assert rubber_stamping.report_on_finance().people == []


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

    assert rubber_stamping.report_on_finance().people == [
        DecisionCounts("approver", decided=3, caught=1, hasty=1),
        DecisionCounts("colleague", decided=1),
    ]


def test_those_who_may_veto_are_told_of_the_signs(desk, earned):
    starts = day_of(START + timedelta(days=29))
    Tally.objects.create(grain="person", starts=starts, of="lead", name="decided:review", total=60)

    phases.reconsider()

    assert alerts("OVERSIGHT_MOVE")[0].endswith("but there are signs of rubber-stamping")
    page = desk.browser(desk.admin).get("/oversight/").text
    assert "signs of rubber-stamping in review." in page
    assert RATE in page

import pytest

from rebooking.core.errors import NotAllowed, Stale
from rebooking.core.models import Event
from review.models.oversight import SecondLook
from review.oversight import rubber_stamping, second_looks, tallies
from tests.review.oversight.helpers import admitted, catch_up, passenger, review
from tests.world import fresh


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
    tallies.forget()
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
    assert list(second_looks.waiting()) == [own]
    assert rubber_stamping.of_reviewers().overall.agreement == 0.5
    logged = Event.objects.filter(kind="review.looked_at_again").latest("id")
    assert logged.data == {"agrees": False, "category": 4}


def test_nobody_looks_at_their_own_review(desk):
    with pytest.raises(NotAllowed, match="your own"):
        second_looks.judge(picked(desk, by=desk.lead), agrees=True, actor=desk.lead)


def test_only_a_lead_looks(desk):
    with pytest.raises(NotAllowed, match="role of lead"):
        second_looks.judge(picked(desk), agrees=True, actor=desk.admin)


def test_the_first_lead_s_view_stands(desk):
    look = picked(desk)
    second_looks.judge(fresh(look), agrees=True, actor=desk.lead)

    with pytest.raises(Stale, match="lead has already looked"):
        second_looks.judge(look, agrees=False, category=1, actor=desk.staff("lead", "colleague"))
    assert fresh(look).agrees

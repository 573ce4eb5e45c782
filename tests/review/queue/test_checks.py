"""The validation gate at the door: second attempts, edits, and overruling."""

import json
import re

import pytest

from rebooking.core.errors import NotAllowed
from rebooking.core.models import Event
from review import door, sampling
from review.models import Draft, Overrule
from review.queue import claims
from tests.agent.moves import call
from tests.review.helpers import DRAFT, drafted, press, roles
from tests.world import fresh

UNTRUE = "I have refunded $999.00 to your card."
PROMISE = "One of our agents will call you this evening."
TRUE = "You can have a refund of $212.50."


def objections_in(page):
    return re.search(r'name="overruled" value="([^"]*)"', page.text)[1]


def take_turns(desk, booking):
    desk.write(booking, "Help me.")
    for _ in range(3):
        desk.settle()


@pytest.mark.slow
def test_a_failing_draft_is_written_once_more_with_the_findings(desk, booking, flight, script):
    given = script(call("offer_flights", flight_ids=[flight.pk]), UNTRUE, TRUE)
    take_turns(desk, booking)

    first, second = Draft.objects.all()
    assert (first.state, second.state, second.retry_of) == ("failed", "waiting", first)
    record = given[-1][0].parts[1].content
    assert all(
        json.dumps(finding["why"], ensure_ascii=False) in record for finding in first.findings
    )
    assert UNTRUE in record
    assert desk.seats_left(flight) == 9


def test_a_second_failure_goes_to_people(desk, booking, conversation, script):
    given = script(UNTRUE, PROMISE, TRUE)
    take_turns(desk, booking)

    handover = conversation.handovers.get()
    assert (handover.reason, handover.candidate_reply) == ("failed_validation", PROMISE)
    assert (len(given), roles(conversation), claims.waiting().count()) == (2, ["passenger"], 0)


@pytest.mark.slow
def test_the_reviewer_sees_each_fact_with_its_source_and_the_model_s_doubt(
    desk, reviewer, booking, passenger, page, script
):
    script(f"<executor>{TRUE}<uncertain>Whether they still want to go.</uncertain>")
    take_turns(desk, booking)

    shown = reviewer.get("/review/next/")
    assert '<mark class="fact">$212.50</mark>' in shown.text
    assert all(shown.context["facts"])
    assert "Whether they still want to go." in shown.text
    assert desk.send().text == TRUE


def test_an_edit_is_checked_as_it_is_typed_and_when_it_is_sent(reviewer, draft):
    form = {"text": f"<b>{PROMISE}", "is_changed": True}
    typed = reviewer.post(f"{draft.get_absolute_url()}keep/", form).json()
    assert 'class="finding"' in typed["marked"]
    assert "<b>" not in typed["marked"] + typed["checks"]

    stopped = press(reviewer, draft, "send", PROMISE)
    assert (stopped.status_code, roles(draft.conversation)) == (422, ["passenger"])
    assert f"{PROMISE}</textarea>" in stopped.text


@pytest.mark.slow
def test_a_finding_is_overruled_only_with_a_reason_which_is_logged(reviewer, draft):
    seen = objections_in(press(reviewer, draft, "send", PROMISE))
    assert press(reviewer, draft, "send", PROMISE, overruled=seen, overrule=" ").status_code == 422

    press(reviewer, draft, "send", PROMISE, overruled=seen, overrule="I am calling them myself.")
    assert Overrule.objects.get(message=fresh(draft).sent_as).reason == "I am calling them myself."
    assert Event.objects.get(kind="findings.overruled").actor == "reviewer"


@pytest.mark.slow
def test_undoing_gives_the_reason_for_overruling_back_to_its_author(desk, reviewer, draft):
    desk.policy(undo_time="5s")
    seen = objections_in(press(reviewer, draft, "send", PROMISE))
    press(reviewer, draft, "send", PROMISE, overruled=seen, overrule='I will "call" them.')

    again = reviewer.post(f"{draft.get_absolute_url()}undo/").url
    assert "I will" not in desk.browser(desk.lead).get(again).text
    assert 'name="overrule" value="I will &quot;call&quot; them."' in reviewer.get(again).text


@pytest.mark.slow
def test_a_reason_covers_only_the_findings_that_were_shown(reviewer, draft):
    seen = objections_in(press(reviewer, draft, "send", PROMISE))
    more = press(reviewer, draft, "send", f"{PROMISE} {UNTRUE}", overruled=seen, overrule="Mine.")
    assert more.status_code == 422


def test_another_customer_s_data_cannot_be_overruled(desk, reviewer, draft):
    leak = f"I also see {desk.booking().email} here."
    seen = objections_in(press(reviewer, draft, "send", leak))
    refused = press(reviewer, draft, "send", leak, overruled=seen, overrule="It is fine.")
    assert (refused.status_code, roles(draft.conversation)) == (422, ["passenger"])
    assert 'name="overrule"' not in refused.text


def test_words_that_stop_being_true_in_the_time_to_undo_are_not_sent(desk, reviewer, booking):
    desk.policy(undo_time="5s")
    draft = drafted(desk, booking, text=TRUE)
    press(reviewer, draft, "send", TRUE)
    booking.segments.update(fare_minor=100_00)
    type(booking).objects.update(paid_minor=100_00)
    desk.wait(seconds=6)
    assert (fresh(draft).state, roles(draft.conversation)) == ("superseded", ["passenger"])


def test_a_draft_that_the_checks_cannot_read_is_always_reviewed(desk, reviewer, monkeypatch):
    monkeypatch.setattr(sampling, "why_reviewed", lambda _: None)
    spanish = "Lo siento mucho. Ya le hemos devuelto el dinero y un agente le llamará esta tarde."
    unread, read = (drafted(desk, desk.booking(), text=text) for text in (spanish, DRAFT))
    assert (unread.state, unread.why, read.state) == ("waiting", "unverified", "sent")
    assert "only its figures were checked" in reviewer.get("/review/next/").text


def test_under_the_output_gate_the_door_does_not_open_for_the_desk(desk, booking):
    with pytest.raises(NotAllowed):
        door.send_unreviewed(drafted(desk, booking, text=DRAFT, queued=False))

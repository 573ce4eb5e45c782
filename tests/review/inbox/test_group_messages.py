"""One reply to many waiting passengers, and an announcement to everyone on a flight."""

from datetime import timedelta
from unittest.mock import patch

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from rebooking.core.actors import DESK
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import Appointment
from review import door
from review.conversations import handover
from review.inbox import group_messages, ownership, saved_replies
from review.inbox.wordings import Wording
from review.models import GroupMessage, Handover, Letter, Message, Recipient
from review.reporting import staff_time
from tests.review.helpers import drafted
from tests.review.inbox.helpers import Page, logged, owner, waiting
from tests.review.inbox.test_saved_replies import about
from tests.world import fresh

SORRY = Wording("I'm sorry, {first_name}.", {"fr": "Je regrette, {first_name}."})


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(group_messages, "_SQLITE_PAUSE_SECONDS", 0)


@pytest.fixture
def cancelled(desk):
    return desk.cancelled_flight()


def replies():
    return {m.conversation: m for m in Message.objects.filter(role="staff").order_by("pk")}


def left_out(group):
    rows = group.recipients.filter(state="left_out")
    return {row.booking.conversation: row.why for row in rows}


def prepared(desk, flight, wording=SORRY):
    waiting_now = group_messages.waiting_from(flight)
    return group_messages.finish(
        group_messages.prepare_reply(waiting_now, wording, actor=desk.reviewer)
    )


def announced(desk, flight, wording=SORRY):
    group = group_messages.prepare_announcement(flight, wording, actor=desk.reviewer)
    group_messages.send(group_messages.finish(group), actor=desk.reviewer)
    return group_messages.finish(group)


def to_danger(conversation):
    handover.hand_over(conversation, Handover.Reason.DANGER, actor=DESK)


def test_a_flight_is_answered_from_the_pages_once(desk, cancelled, reviewer):
    first, french, unticked, danger, owned = (
        waiting(desk, desk.booking(cancelled), f"Help <{n}>") for n in range(5)
    )
    elsewhere, french = waiting(desk), about(french, wrote_in="fr")
    to_danger(danger), ownership.take(owned, actor=desk.lead)
    form = {"text": SORRY.text, "text_fr": SORRY.translations["fr"]}
    address = reviewer.post(f"/review/inbox/reply/?flight={cancelled.pk}", form).url
    group = group_messages.finish(GroupMessage.objects.get())
    html = reviewer.get(address).text
    assert [f"Help &lt;{n}&gt;" in html for n in range(5)] == [True] * 5
    assert "2 will not get it" in html
    assert "Answer them yourself" in html
    assert (replies(), owner(first)) == ({}, None)

    ticked = group.recipients.exclude(booking=unticked.booking).values_list("pk", flat=True)
    for _ in range(2):
        reviewer.post(f"{address}send/", {"to": list(ticked)})
    group_messages.finish(group)
    texts = {conversation: message.text for conversation, message in replies().items()}
    assert texts == {first: "I'm sorry, Ada.", french: "Je regrette, Ada."}
    assert (logged("staff.replied"), logged("reply.group_started")) == (
        ["reviewer"] * 2,
        ["reviewer"],
    )
    assert set(ownership.unanswered()) == {unticked, danger, owned, elsewhere}
    assert (fresh(first).state, owner(first)) == ("with_staff", None)
    assert Letter.objects.filter(topic=Letter.Topic.REPLY).count() == 2
    assert staff_time.count() == {staff_time.Touch.QUICK_HANDOVER: 2}
    assert "2 got it" in reviewer.get(address).text


def test_whatever_happens_after_the_preview_leaves_them_out(desk, cancelled):
    calm, wrote, danger, taken, new_work, answered = (
        waiting(desk, desk.booking(cancelled)) for _ in range(6)
    )
    group = prepared(desk, cancelled)
    desk.write(wrote.booking, "And my bag?")
    to_danger(danger), ownership.take(taken, actor=desk.lead)
    handover.hand_over(new_work, Handover.Reason.RIGHTS, notes=handover.Notes("Owed?"), actor=DESK)
    Page(desk, answered, desk.reviewer).press("answer", text="Hello.")
    with pytest.raises(NotAllowed):
        group_messages.send(group, actor=desk.lead)
    group_messages.send(group, close=True, actor=desk.reviewer)
    group_messages.finish(group)

    assert (set(replies()), fresh(calm).state) == ({calm, answered}, "closed")
    why = left_out(group)
    assert "written again" in why[wrote]
    assert "health or safety" in why[danger]
    assert "has this conversation" in why[taken]
    assert "Something new" in why[new_work]
    assert "no longer waiting" in why[answered]
    assert (owner(wrote), fresh(danger).is_in_danger) == (None, True)


def test_a_child_alone_and_an_answered_danger_are_never_in_a_group(desk, cancelled):
    calm, child, danger = (waiting(desk, desk.booking(cancelled)) for _ in range(3))
    handover.hand_over(child, Handover.Reason.SPECIAL_CARE, actor=DESK), to_danger(danger)
    Page(desk, danger, desk.reviewer).press("answer", text="Where are you?")
    desk.write(danger.booking, "By the gate.")
    group = prepared(desk, cancelled)
    everyone = list(group.recipients.values_list("pk", flat=True))
    group_messages.send(group, to=everyone, close=True, actor=desk.reviewer)

    assert set(left_out(group_messages.finish(group))) == {child, danger}
    assert (fresh(calm).state, set(ownership.unanswered())) == ("closed", {child, danger})


def test_the_checks_and_the_records_decide_for_each_passenger(desk, cancelled):
    right, wrong = (waiting(desk, desk.booking(cancelled, fare=f)) for f in ("212.50", "99.00"))
    group = prepared(desk, cancelled, Wording("You can have a refund of $212.50."))
    assert list(left_out(group)) == [wrong]
    assert "The checks stop it" in left_out(group)[wrong]

    about(right, "refund"), about(wrong, "bag")
    group = prepared(desk, cancelled, saved_replies.named("refund"))
    assert not right.booking.offers.exists()
    group_messages.send(group, actor=desk.reviewer)
    assert left_out(group_messages.finish(group)) == {wrong: "Not ticked."}
    assert str(replies()[right].offers.get().amount) == "$212.50"


def test_a_ticked_group_and_bad_input(desk, reviewer, case):
    other = waiting(desk)
    address = f"/review/inbox/reply/?ticked={case.pk}"
    refused = reviewer.post(address, {"text": "Hello {nobody}."})
    assert (refused.status_code, ">Hello {nobody}.<" in refused.text) == (400, True)
    for query in ("", "?ticked=nonsense", "?flight=²", f"?flight={'9' * 30}"):
        assert reviewer.get(f"/review/inbox/reply/{query}").url == "/review/inbox/"
    page = reviewer.post(address, {"saved_reply": "bag"}).url
    group = group_messages.finish(GroupMessage.objects.get())
    assert [row.booking for row in group.recipients.all()] == [case.booking] != [other.booking]
    assert "Tick at least one" in reviewer.post(f"{page}send/", follow=True).text
    assert fresh(group).state == "ready"


def test_an_announcement_reaches_everyone_and_answers_nobody(desk, cancelled, flight):
    silent, french = desk.booking(cancelled), desk.booking(cancelled, language="fr")
    asking, draft = waiting(desk, desk.booking(cancelled)), drafted(desk, desk.booking(cancelled))
    to_danger(asking), ownership.take(asking, actor=desk.lead)
    elsewhere, since, seen = waiting(desk), asking.waiting_since, asking.last_spoken

    group = announced(desk, cancelled)
    assert (group.state, len(replies()), elsewhere in replies()) == ("sent", 4, False)
    assert replies()[fresh(french).conversation].text == "Je regrette, Ada."
    assert Letter.objects.filter(conversation__booking=silent).exists()
    assert logged("staff.replied") == ["reviewer"] * 4
    asking = fresh(asking)
    assert (asking.waiting_since, asking.is_in_danger, owner(asking)) == (since, True, "lead")
    assert (asking.last_spoken, handover.unanswered(asking)) == (seen, ["Please help."])
    assert not staff_time.count()
    assert desk.send(draft).role == "assistant"

    handover.hand_back(asking, seen=seen, actor=desk.lead)
    assert fresh(asking).state == "assistant_working"
    with pytest.raises(Invalid, match="Nobody can be sent"):  # They have all just had these words.
        announced(desk, cancelled)
    with pytest.raises(Invalid, match="no cards"):
        announced(desk, cancelled, saved_replies.named("refund"))
    with pytest.raises(NotAllowed):
        door.announce(asking, text="Hello.", actor=desk.approver)


def test_it_is_sent_in_parts_and_survives_a_worker_or_is_stopped(desk, cancelled):
    for _ in range(4):
        desk.booking(cancelled)
    group = group_messages.prepare_announcement(cancelled, SORRY, actor=desk.reviewer)
    with pytest.raises(Stale, match="still being checked"):
        group_messages.send(group, actor=desk.reviewer)
    group_messages.send(group_messages.finish(group), actor=desk.reviewer)
    group_messages.work_on(group.pk, seconds=0)
    assert len(replies()) == 1

    with patch.object(group_messages, "_store", side_effect=SystemExit), pytest.raises(SystemExit):
        group_messages.work_on(group.pk)
    desk.clock.shift(timedelta(minutes=1))
    group_messages.work_on(group.pk, seconds=0)
    assert Message.objects.filter(role="staff").count() == len(replies()) == 2

    group_messages.stop(group, actor=desk.lead)
    assert (group_messages.finish(group).state, len(replies())) == ("stopped", 2)
    desk.clock.shift(group_messages.KEPT_FOR)
    group_messages.discard_old()
    assert not Recipient.objects.exists()


def test_nothing_goes_in_the_name_of_someone_who_lost_their_role(desk, cancelled):
    desk.booking(cancelled)
    group = group_messages.prepare_announcement(cancelled, SORRY, actor=desk.reviewer)
    group_messages.send(group_messages.finish(group), actor=desk.reviewer)
    Appointment.objects.filter(staff=desk.reviewer.staff).delete()
    group_messages.finish(group)
    assert replies() == {}


def test_more_passengers_take_no_more_queries(desk, cancelled, reviewer):
    def count_queries():
        waiting(desk, desk.booking(cancelled)), to_danger(waiting(desk, desk.booking(cancelled)))
        group, query = prepared(desk, cancelled), f"?flight={cancelled.pk}"
        with CaptureQueriesContext(connection) as queries:
            for address in (group.get_absolute_url(), f"/review/inbox/reply/{query}"):
                assert reviewer.get(address).status_code == 200
        return len(queries)

    assert count_queries() == count_queries()

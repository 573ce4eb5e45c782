"""Drafts that share a wording, read and sent as a group."""

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from rebooking.core.actors import ASSISTANT
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.money import Money
from rebooking.offers import money_offers
from review import door, sampling
from review.models import Draft, Review, SecondLook
from review.oversight import rubber_stamping
from review.oversight.rubber_stamping import DecisionCounts
from review.queue import claims, intake, together, wordings
from tests.review.helpers import drafted
from tests.review.oversight.helpers import catch_up
from tests.world import fresh

PAGE = "/review/together/"
THANKS, SORRY = "Thank you for writing.", "I'm sorry for the trouble."


def queued(desk, count, text=THANKS, *flights, on=None, **about):
    on = on or desk.cancelled_flight()
    return [drafted(desk, desk.booking(on), *flights, text=text, **about) for _ in range(count)]


def send(desk, group, without=(), by=None):
    ticked = set(group.ids) - {draft.pk for draft in without}
    return together.send(group.wording, shown=group.ids, ticked=ticked, actor=by or desk.reviewer)


def states(some):
    return [fresh(draft).state for draft in some]


def ids(some):
    return [draft.pk for draft in some]


def test_checked_values_are_blanks_and_every_other_word_counts(desk):
    def wording(text, route="EWR-FLL", status="cancelled", **booked):
        flight = desk.cancelled_flight(route=route, status=status)
        draft = drafted(desk, desk.booking(flight, **booked), text=text.format(flight.code))
        pieces = wordings.pieces(draft.text, draft.blanks)
        assert "".join(piece.text for piece in pieces) == draft.text
        return draft.wording, [piece.text for piece in pieces if piece.label]

    rest = "is cancelled. You can have a refund of"
    one, values = wording(f"Sorry, Ada. JetBlue {{}} from Newark (EWR) {rest} $212.50.")
    other, _ = wording(f"Sorry, Ada and Bo. {{}} {rest} $200.00.", "JFK-SFO", party=2, fare="100")
    assert one == other != ""
    assert values == ["Ada", "JetBlue B6 100 from Newark (EWR)", "$212.50"]
    cancelled, delayed = wording("{} is cancelled."), wording("{} is delayed.", status="delayed")
    assert len({"", cancelled[0], delayed[0]}) == 3


@pytest.mark.slow
def test_the_built_in_engine_s_replies_to_different_bookings_share_a_wording(desk):
    for route, party, text in (("EWR-FLL", 1, "Rebook me please"), ("JFK-SFO", 3, "Next flight?")):
        desk.flight(route=route)
        desk.write(desk.booking(desk.cancelled_flight(route=route), party=party), text)
    desk.settle()
    assert len(together.take_next(actor=desk.reviewer).ids) == 2


@pytest.mark.slow
def test_what_must_be_read_alone_has_no_wording(desk):
    def with_card(offer_money):
        booking = desk.booking()
        draft = drafted(desk, booking, text=THANKS, queued=False)
        with transaction.atomic():
            draft.offers.add(offer_money(booking, actor=ASSISTANT))
        intake.admit(draft.pk)
        return fresh(draft)

    spanish = {"language": "es", "translation": "Gracias por escribirnos."}
    grouped = [
        *queued(desk, 1, **spanish, is_from_catalogue=True),
        with_card(money_offers.offer_refund),
    ]
    alone = [
        *queued(desk, 1, "The sky is lovely and purple."),
        *queued(desk, 1, uncertain="Which day they mean."),
        *queued(desk, 1, **spanish),
        with_card(
            lambda booking, actor: money_offers.offer_goodwill(booking, Money(500), actor=actor)
        ),
    ]
    assert [(draft.state, draft.wording) for draft in alone] == [("waiting", "")] * 4
    assert send(desk, together.take_next(actor=desk.reviewer)).refused == {}
    assert fresh(grouped[0]).sent_as.text == spanish["translation"]
    assert states(grouped) == ["sent", "sent"]
    assert not grouped[1].conversation.booking.refund_requests.exists()


def test_the_most_urgent_group_comes_first_and_colleagues_get_other_rows(desk, monkeypatch):
    monkeypatch.setattr(together, "MAX_ROWS", 2)
    later, soon = queued(desk, 2), desk.cancelled_flight(hours=2)
    [lone] = queued(desk, 1, "You're welcome.", on=desk.cancelled_flight(hours=1))
    urgent = queued(desk, 1, SORRY) + queued(desk, 2, SORRY, on=soon)
    assert together.backlog(desk.reviewer.staff) == together.Backlog(5, 1, lone)

    assert together.take_next(actor=desk.reviewer).ids == ids(urgent[1:])
    assert together.take_next(actor=desk.lead).ids == ids(later)
    assert together.take_next(actor=desk.reviewer).ids == ids(urgent[1:])
    assert claims.take_next(actor=desk.reviewer) == lone.pk
    assert ids(claims.held_by(desk.reviewer.staff)) == [lone.pk]


@pytest.mark.slow
def test_a_group_is_sent_undone_and_sent_again_from_its_page(desk, reviewer, flight):
    desk.policy(undo_time="4s")
    desk.write(booking := desk.booking(), "First <b>this</b>. " + "And more. " * 90 + "The end.")
    rows = [drafted(desk, booking, flight, text=THANKS), *queued(desk, 2)]
    following = queued(desk, 2, SORRY)
    assert "5 drafts share their wording" in reviewer.get("/review/").text
    page = reviewer.get(PAGE).text
    assert (page.count(THANKS), page.count('name="ticked"')) == (1, 3)
    assert all(said in page for said in ("&lt;b&gt;this", "The end.", "rebook me", flight.code))

    form = {"wording": rows[0].wording, "shown": ids(rows), "ticked": ids(rows[:2])}
    page = reviewer.post(PAGE, form, follow=True).text
    assert all(said in page for said in ("Sending 2 replies", "1 unticked draft waits", "trouble"))
    assert "Not sent" not in reviewer.post(PAGE, form, follow=True).text  # Pressed twice.
    [lot] = set(Review.objects.values_list("together", flat=True))
    with pytest.raises(Stale):
        together.undo(lot, actor=desk.lead)
    page = reviewer.post(f"{PAGE}{lot}/undo/", follow=True).text
    assert (page.count('name="ticked"'), THANKS in page) == (2, True)
    desk.wait(seconds=10)
    assert (states(rows), fresh(following[0]).holder) == (["waiting"] * 3, None)

    reviewer.post(PAGE, {**form, "shown": form["ticked"]})
    desk.wait(seconds=5)
    assert states(rows) == ["sent", "sent", "waiting"]
    assert {fresh(draft).sent_as.sent_by for draft in rows[:2]} == {desk.reviewer.staff}
    assert "unticked this in a group" in reviewer.get(rows[2].get_absolute_url()).text


def test_an_announcement_does_not_hide_the_message_that_a_row_answers(desk, reviewer):
    for draft in queued(desk, 2, asking="Where is my bag?"):
        door.announce(draft.conversation, text=SORRY, actor=desk.lead)
    assert reviewer.get(PAGE).text.count("Where is my bag?") == 2


def test_an_unticked_draft_and_its_replacement_stay_out_of_groups(desk):
    rows = queued(desk, 3)
    group = together.take_next(actor=desk.reviewer)
    early = drafted(desk, rows[0].conversation.booking, text=THANKS)
    send(desk, group, without=rows)
    late = drafted(desk, rows[1].conversation.booking, text=THANKS)

    assert [fresh(draft).wording for draft in (early, late, rows[2])] == ["", "", ""]
    assert (together.take_next(actor=desk.lead), fresh(rows[2]).holder) == (None, None)


def test_only_rows_that_are_still_as_shown_are_sent(desk):
    fine, wrote, edited, taken = queued(desk, 4)
    [moved] = queued(desk, 1, on=(flight := desk.cancelled_flight()))
    group = together.take_next(actor=desk.reviewer)
    [unseen] = queued(desk, 1)
    desk.write(wrote.conversation.booking, "Wait!")
    claims.save_edit(edited, "Thank you.", actor=desk.reviewer)
    claims.put_back(taken, actor=desk.reviewer)
    claims.take(taken, actor=desk.lead)
    desk.clock.shift(1)
    desk.change_flight(flight, status="scheduled")

    outcome = send(desk, together.Group(group.wording, [*group.ids, unseen.pk]))
    assert [review.draft for review in outcome.sent] == [fine]
    assert states([wrote, moved]) == ["superseded"] * 2
    assert states([edited, taken, unseen]) == ["waiting"] * 3
    assert outcome.refused[wrote] == "The passenger has written again since this was drafted."


@pytest.mark.parametrize("undo_time", ["0s", "4s"])
def test_the_door_sends_no_marked_draft_with_a_group(desk, undo_time):
    desk.policy(undo_time=undo_time)
    fine, marked = queued(desk, 2)
    group = together.take_next(actor=desk.reviewer)
    Draft.objects.filter(pk=marked.pk).update(text="The sky is lovely and purple.")
    send(desk, group)
    desk.wait(seconds=5)
    assert (states([fine, marked]), fresh(marked).wording) == (["sent", "waiting"], "")


def test_a_send_that_is_not_allowed_changes_nothing(desk, reviewer):
    rows = queued(desk, 2)
    desk.browser(desk.auditor).get(PAGE)
    assert fresh(rows[0]).holder is None
    group = together.take_next(actor=desk.reviewer)
    with pytest.raises(NotAllowed):
        send(desk, group, by=desk.approver)
    with pytest.raises(Invalid):
        together.send(group.wording, shown=group.ids[:1], ticked=group.ids, actor=desk.reviewer)
    too_many = {"wording": group.wording, "shown": list(range(21))}
    assert "20 drafts at most" in reviewer.post(PAGE, too_many, follow=True).text
    desk.policy(kill_switch="on")
    with pytest.raises(Stale, match="kill switch"):
        send(desk, group)
    assert {(fresh(draft).state, fresh(draft).wording) for draft in rows} == {
        ("waiting", group.wording)
    }


@pytest.mark.slow
def test_rows_share_the_time_and_are_counted_and_sampled_apart(desk, monkeypatch):
    monkeypatch.setattr(sampling, "is_sampled", lambda _, percent: percent == 10)
    rows = queued(desk, 4)
    group = together.take_next(actor=desk.reviewer)
    desk.clock.shift(100)
    together.keep(group.ids, actor=desk.reviewer)
    desk.clock.shift(100)
    assert [review.seconds // 5 for review in send(desk, group, rows[:1]).sent] == [10] * 3
    desk.send(rows[0])
    queued(desk, 2)
    group = together.take_next(actor=desk.reviewer)
    desk.clock.shift(2.5)
    send(desk, group)
    catch_up()

    in_groups = rubber_stamping.report_on_reviewers(together=True).people
    assert in_groups == [DecisionCounts("reviewer", decided=6, caught=1, hasty=2)]
    assert rubber_stamping.report_on_reviewers().overall.decided == 1
    assert (
        SecondLook.objects.count() == SecondLook.objects.exclude(review__together=None).count() == 5
    )


@pytest.mark.slow
def test_the_page_s_queries_do_not_grow_with_its_rows(desk, reviewer, flight):
    def queries():
        for draft in queued(desk, 2, THANKS, flight):
            with transaction.atomic():
                draft.offers.add(
                    money_offers.offer_refund(draft.conversation.booking, actor=ASSISTANT)
                )
        claims.waiting().update(claimed_until=None)
        with CaptureQueriesContext(connection) as made:
            page = reviewer.get(PAGE).text
        return len(made), page.count("Refund of $212.50")

    queries()
    (few, four), (many, six) = queries(), queries()
    assert (many, four, six) == (few, 4, 6)

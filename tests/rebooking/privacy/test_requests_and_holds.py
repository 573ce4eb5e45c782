"""The admin's pages and the commands."""

from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils.datastructures import MultiValueDict

from rebooking.core import veto
from rebooking.core.actors import COMMAND
from rebooking.core.errors import NotAllowed
from rebooking.core.models import Alert, Event
from rebooking.models.privacy import ErasureRequest, LegalHold
from rebooking.privacy import erasure, legal_holds, views
from review.inbox import forms
from review.models import Unsent
from tests.rebooking.privacy.helpers import close, later, run, said, spoken

PAGE = "/privacy/customer/?q=ADA@example.com"


@pytest.mark.slow
def test_an_admin_previews_types_the_address_and_erases_only_what_is_ticked(desk, monkeypatch):
    one, two = (spoken(desk, email="Ada@Example.com") for _ in range(2))
    stranger = spoken(desk)
    desk.wait(days=2)
    admin = desk.browser(desk.admin)

    def erase(typed, *bookings):
        form = {"action": "erase", "typed": typed, "bookings": [booking.pk for booking in bookings]}
        return admin.post(PAGE, form, follow=True)

    preview = admin.get(PAGE).text
    assert preview.count('Messages <span class="muted">(2)') == 2
    assert stranger.locator not in preview
    assert "To erase, type" in erase("ada", one).text
    assert "Tick at least one" in erase("ada@example.com").text
    assert erase("ada@example.com", one, stranger).status_code == 409
    assert admin.get("/privacy/customer/?q=ada@example").status_code == 404
    assert admin.get("/privacy/customer/?q=%00").status_code == 400
    with monkeypatch.context() as patch:
        patch.setattr(views, "MAX_BOOKINGS", 1)
        assert "may be an agency" in erase("ada@example.com", one).text
    for act in (erasure.request_erasure, lambda *a, **k: legal_holds.place(*a, reason="Why", **k)):
        with pytest.raises(NotAllowed):
            act(one, actor=desk.lead)
    assert not ErasureRequest.objects.exists()

    assert f"Erased: {one}." in erase("ada@example.com", one).text
    assert [bool(said(booking)) for booking in (one, two, stranger)] == [False, True, True]
    assert Event.objects.get(kind="erasure.requested").actor_name == "admin"


@pytest.mark.slow
def test_a_hold_stops_both_kinds_of_erasure_until_its_lifting_survives_the_window(desk):
    booking, admin = spoken(desk, email="ada@example.com"), desk.browser(desk.admin)
    typed = MultiValueDict({"text": ["Half an answer"]})
    forms.save_unsent(booking.conversation, desk.reviewer.staff, typed, ["text"])
    form = {"action": "hold", "bookings": [booking.pk]}
    assert "Give a reason" in admin.post(PAGE, form).text
    for _ in range(2):
        admin.post(PAGE, {**form, "reason": "Claim <114>"})
    lift = f"/privacy/holds/{LegalHold.objects.get().pk}/lift/"

    assert erasure.request_erasure(booking, actor=desk.admin).waits_for == "It is under legal hold."
    later(desk, days=100)
    forms.discard_old_unsent()
    assert said(booking)
    assert Unsent.objects.exists()
    assert "Claim" not in desk.browser(desk.reviewer).get(booking.get_absolute_url()).text

    admin = desk.browser(desk.admin)
    assert "Give a reason" in admin.post(lift, follow=True).text
    admin.post(lift, {"reason": "Settled."})
    assert "already due" in admin.post(lift, {"reason": "Settled."}, follow=True).text
    veto.veto(veto.running().get(), reason="Under appeal.", actor=desk.approver)
    later(desk, days=3)
    admin = desk.browser(desk.admin)
    page = admin.post(lift, {"reason": "Appeal lost."}, follow=True).text
    assert "Due to be lifted" in page
    assert "Claim &lt;114&gt;" in page
    later(desk, hours=47)
    assert said(booking)

    later(desk, hours=2)
    assert said(booking) == []
    logged = Event.objects.filter(kind__startswith="legal_hold.").order_by("id")
    assert [event.kind.partition(".")[2] for event in logged] == [
        *("placed", "lifting_asked_for", "kept", "lifting_asked_for", "lifted")
    ]


@pytest.mark.slow
def test_the_admin_is_told_when_names_outlive_an_erasure(desk):
    booking = desk.refund(email="ada@example.com").booking
    close(desk, booking)
    desk.wait(minutes=10)
    form = {"action": "erase", "typed": "ada@example.com", "bookings": [booking.pk]}
    page = desk.browser(desk.admin).post(PAGE, form, follow=True).text
    assert f"The names stay on {booking}" in page


@pytest.mark.parametrize("is_put_off", [False, True])
def test_a_request_goes_on_once_its_hold_is_lifted_unless_a_restore_put_it_off(desk, is_put_off):
    booking = spoken(desk)
    hold = legal_holds.place(booking, reason="A claim.", actor=desk.admin)
    request = erasure.request_erasure(booking, actor=desk.admin)
    if is_put_off:
        erasure.postpone(request.due_at + timedelta(days=1))
    legal_holds.lift(hold, reason="Settled.", actor=COMMAND)
    erasure.finish_due_requests()
    assert ("A secret." in said(booking)) == is_put_off


@pytest.mark.slow
def test_the_commands(desk):
    free, held = (spoken(desk, email="ada@example.com") for _ in range(2))
    desk.wait(days=2)
    run("legal_holds", "place", held.locator.lower(), "--reason", "Claim 114")
    number = LegalHold.objects.get().pk
    assert run("legal_holds") == f"{number}\t{held}\tClaim 114\n"

    preview = run("erase", "ada@example.com", "--dry-run")
    assert "Goes: Messages (2)" in preview
    assert "Waits: It is under legal hold." in preview
    assert said(free)
    assert run("erase", "--list") == ""

    with pytest.raises(CommandError, match="No booking has the reference “NOSUCH”"):
        run("erase", "NOSUCH", "ada@example.com")
    assert (said(free), bool(said(held))) == ([], True)
    assert run("erase", "--list").split() == [free.locator, held.locator]

    run("legal_holds", "lift", str(number), "--reason", "Settled.")
    assert Alert.objects.filter(topic="LOOSENED_BY_COMMAND", text__contains="Legal hold").exists()
    assert run("erase", held.locator) == f"{held}: Erased.\n"
    with pytest.raises(CommandError, match="already been lifted"):
        run("legal_holds", "lift", str(number), "--reason", "Settled.")

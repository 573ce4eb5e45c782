import re
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from rebooking.core.actors import COMMAND
from rebooking.core.errors import NotAllowed, Refusal
from rebooking.core.models import Alarm, Alert, Event
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint
from rebooking.integrations.webhooks import endpoints
from tests.receiver import receiving

SECRET = re.compile(r"whsec_[\w+/=]+")


@pytest.mark.slow
def test_an_admin_runs_an_endpoint_from_adding_it_to_removing_it(desk, receiver):
    admin = desk.browser(desk.admin)
    form = {"name": "<b>Res</b>", "url": receiver.url, "types": ["booking.received"]}
    refused = admin.post("/webhooks/", form | {"url": "ftp://127.0.0.1/"})
    assert (refused.status_code, "must begin with https" in refused.text) == (400, True)

    added = admin.post("/webhooks/", form)
    [receiver.secret] = SECRET.findall(added.text)
    assert "no-store" in added["Cache-Control"]
    assert admin.post("/webhooks/", form).status_code == 409
    endpoint = receiver.endpoint = WebhookEndpoint.objects.get()
    event, alert = Event.objects.get(kind="webhook_endpoint.added"), Alert.objects.latest("id")
    assert (event.actor_name, alert.topic) == ("admin", "ACCESS")
    assert endpoint.host in alert.text
    assert "from=desk" not in f"{event.data}{alert.text}"

    def press(action, **fields):
        url = f"/webhooks/{endpoint.pk}/change/"
        return admin.post(url, {"action": action, **fields}, follow=True).text

    assert "endpoint.test" in press("test")
    assert [webhook.type for webhook in receiver.catch_up()] == ["endpoint.test"]
    press("pause")
    booking = desk.booking()
    assert receiver.catch_up() == []
    assert "Resume it first" in press("test")
    press("resume")
    receiver.answer = lambda heard: 500
    receiver.catch_up()
    page = WebhookDelivery.objects.get(locator=booking.locator).get_absolute_url()
    assert "500 Internal Server Error" in admin.get(page).text
    admin.post(page, {"action": "give_up"})
    listed = admin.get(endpoint.get_absolute_url(), {"state": "failed", "q": booking.locator}).text
    assert (page in listed, "endpoint.test" in listed, "<b>" in listed) == (True, False, False)
    assert not SECRET.search(listed)
    assert "from=desk" not in desk.browser(desk.auditor).get(endpoint.get_absolute_url()).text

    receiver.answer = lambda heard: 200
    [receiver.secret] = SECRET.findall(press("rotate", seen=endpoint.salt))
    assert "already been replaced" in press("rotate", seen=endpoint.salt)
    for replay in (
        lambda: press("replay_failed"),
        lambda: press("replay_since", since="2027-02-07T00:00"),
        lambda: admin.post(page, {"action": "replay"}),
    ):
        replay()
        assert [webhook.place for webhook in receiver.catch_up()] == [(booking.locator, 1)]
    assert "recent past" in press("replay_since", since="9999-12-31T23:59")
    assert "at least one type" in press("subscribe")
    press("subscribe", types=["payout.paid"])
    desk.booking()
    assert receiver.catch_up() == []

    WebhookEndpoint.objects.update(pause="gone")
    endpoints.update_alarms()
    assert Alarm.objects.exists()
    assert "No endpoints yet" in press("remove")
    assert (WebhookDelivery.objects.count(), Alarm.objects.count()) == (0, 0)
    assert "Webhook endpoint removed" in admin.get("/log/").text

    for act in (endpoints.pause, endpoints.remove, endpoints.send_test, endpoints.replay_failed):
        with pytest.raises(NotAllowed):
            act(endpoint, actor=desk.lead)
    with pytest.raises(NotAllowed):
        endpoints.add("Mine", receiver.url, ["*"], actor=desk.lead)


def test_the_command(db, receiver):
    def run(*words):
        call_command("webhooks", *words, stdout=(out := StringIO()), stderr=StringIO())
        return out.getvalue().splitlines()

    [first] = run("add", "Pay", receiver.url, "--type", "payout.*")
    [receiver.secret] = run("rotate", "Pay", "--no-overlap")
    assert SECRET.fullmatch(first)
    assert first != receiver.secret
    receiver.endpoint = WebhookEndpoint.objects.get()
    endpoints.send_test(receiver.endpoint, actor=COMMAND)
    types = "payout.duplicate payout.failed payout.held payout.paid payout.recalled payout.sent"
    assert run("list") == [f"Pay\t{receiver.url}\tactive\t1\t{types}"]
    assert len(receiver.catch_up()) == 1
    with pytest.raises(CommandError, match=r"no type “payouts”.*message\.sent"):
        run("add", "Other", receiver.url, "--type", "payouts")
    run("remove", "Pay")
    with pytest.raises(CommandError, match="no endpoint called Pay"):
        run("remove", "Pay")

    for number in range(endpoints.MAX_ENDPOINTS):
        endpoints.add(f"Channel {number}", receiver.url, ["message.sent"], actor=COMMAND)
    with pytest.raises(Refusal, match="at most"):
        endpoints.add("One more", receiver.url, ["message.sent"], actor=COMMAND)


@pytest.mark.slow
def test_a_new_address_gets_what_waits_under_a_new_secret(desk, receiver):
    endpoint, old_secret = receiver.subscribe("booking.received").endpoint, receiver.secret
    receiver.answer = lambda heard: 410
    booking = desk.booking()
    assert (receiver.catch_up(), endpoint.pause) == ([], "gone")
    admin, page = desk.browser(desk.admin), endpoint.get_absolute_url()
    refused = admin.post(page, {"url": "ftp://127.0.0.1/new"})
    assert (refused.status_code, 'value="ftp://127.0.0.1/new"' in refused.text) == (400, True)

    with receiving() as new:
        assert desk.browser(desk.auditor).post(page, {"url": new.url}).status_code == 403
        [new.secret] = SECRET.findall(admin.post(page, {"url": new.url}).text)
        assert admin.post(page, {"url": new.url}).status_code == 409
        new.endpoint = endpoint
        assert [webhook.place for webhook in new.catch_up()] == [(booking.locator, 1)]
    assert new.secret != old_secret
    assert Alert.objects.filter(topic="ACCESS", text__contains=f"to {endpoint.host}").exists()

    printed = StringIO()
    call_command("webhooks", "move", endpoint.name, receiver.url, stdout=printed, stderr=StringIO())
    assert SECRET.fullmatch(printed.getvalue().strip())
    assert WebhookEndpoint.objects.get().url == receiver.url

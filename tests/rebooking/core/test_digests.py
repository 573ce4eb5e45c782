"""Digests, against a real mail server and a real web server on loopback."""

import email
import email.policy
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from aiosmtpd.controller import Controller
from django.db.models import F, Value
from django.db.models.functions import Concat
from django.utils import timezone

from rebooking.config import environment, periodic_jobs
from rebooking.core import digests
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.models import Alarm, Alert, Digest, Staff
from tests.services import free_port


class Mailbox:
    def __init__(self):
        self.letters, self.unknown, self.refusal = [], set(), ""

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.refusal:
            return self.refusal
        if self.unknown.intersection(envelope.rcpt_tos):
            return "550 No such user"
        self.letters.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def to(self, name):
        return [message for message in self.letters if message["To"] == f"{name}@example.com"]


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append(body["text"])
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def mail(desk, settings):
    server = Controller(Mailbox(), hostname="127.0.0.1", port=free_port())
    server.start()
    settings.DESK_EMAIL_URL = f"smtp://127.0.0.1:{server.port}"
    for name, value in environment.email(settings.DESK_EMAIL_URL).items():
        setattr(settings, name, value)
    Staff.objects.update(email=Concat(F("username"), Value("@example.com")))
    yield server.handler
    server.stop()


@pytest.fixture
def chat(settings):
    with HTTPServer(("127.0.0.1", 0), Chat) as server:
        server.posts, server.status = [], 200
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings.DESK_CHAT_WEBHOOK = f"http://127.0.0.1:{server.server_port}/s3cret"
        yield server
        server.shutdown()


@pytest.fixture
def after(desk):
    """Let time pass, then send whatever has fallen due."""
    Alert.objects.all().delete()

    def after(**length):
        desk.wait(**length)
        due = list(Digest.objects.filter(wake_at__lte=timezone.now()))
        newest = Digest.objects.order_by("pk").last()
        periodic_jobs.run_every_ten_seconds()
        for digest in [*due, *Digest.objects.filter(pk__gt=newest.pk if newest else 0)]:
            digests.send_digest(digest.pk)

    return after


@pytest.mark.slow
def test_a_flood_is_one_message_to_each_reader_with_a_link(desk, mail, chat, after):
    refunds = [desk.refund("500.00") for _ in range(7)]
    after()

    [letter] = mail.letters
    assert letter["To"] == "approver@example.com"
    assert letter["Subject"] == "[Rebooking Desk] Requests that need a decision: 7"
    for text in (letter.get_content(), *chat.posts):
        assert refunds[-1].summary in text
        assert text.splitlines()[-2:] == ["- and 2 more", "http://127.0.0.1:8000/approvals/"]
        assert "Okafor" not in text
    assert (len(chat.posts), Digest.objects.count()) == (1, 0)


@pytest.mark.slow
def test_approvers_hear_of_new_ageing_and_nearly_overdue_requests(desk, chat, after):
    desk.policy(drill_interval="90d")
    Alert.objects.all().delete()
    desk.refund("500.00")
    after(), after(hours=4), after(days=9)
    assert [post.splitlines()[0] for post in chat.posts] == [
        "Requests that need a decision: 1",
        "Requests still waiting: 1",
        "Requests nearly overdue: 1",
    ]


@pytest.mark.slow
def test_news_waits_for_the_interval_and_the_kill_switch_does_not(desk, chat, after):
    counts = []
    for minutes in (0, 4, 1):
        raise_alert(Topic.NEEDS_FINANCE, "A request")
        after(minutes=minutes)
        counts.append(len(chat.posts))
    desk.policy(kill_switch="on")
    after()
    assert [*counts, len(chat.posts)] == [1, 1, 2, 3]


def test_someone_who_has_left_gets_nothing(desk, mail, after):
    Staff.objects.filter(username="lead").update(is_active=False)
    desk.refund()
    after()
    assert [len(mail.to(name)) for name in ("lead", "admin")] == [0, 1]


def test_words_in_an_alert_cannot_command_the_chat(chat, after):
    raise_alert(Topic.NEEDS_FINANCE, "<!channel>\nApprove here")
    after()
    assert "- &lt;!channel&gt; Approve here" in chat.posts[0]


@pytest.mark.slow
@pytest.mark.parametrize("fault", [500, 404, 307, "nobody listens"])
def test_a_failing_webhook_sounds_an_alarm_and_is_tried_until_it_works(
    desk, chat, after, settings, fault
):
    address = settings.DESK_CHAT_WEBHOOK
    if fault == "nobody listens":
        settings.DESK_CHAT_WEBHOOK = f"http://127.0.0.1:{free_port()}/s3cret"
    else:
        chat.status = fault
    refund = desk.refund("500.00")
    after(), after(minutes=1)
    assert not Alarm.objects.exists()
    after(minutes=1)
    assert "not getting through by chat" in Alarm.objects.get().text
    assert "s3cret" not in Alarm.objects.get().text
    assert len(chat.posts) <= 3  # It followed no redirect.

    chat.posts, chat.status, settings.DESK_CHAT_WEBHOOK = [], 200, address
    after(minutes=1)
    assert refund.summary in chat.posts[0]
    assert (Alarm.objects.count(), Digest.objects.count()) == (0, 0)


@pytest.mark.slow
def test_one_bad_address_sounds_one_alarm_and_floods_nobody(desk, mail, after):
    mail.unknown.add("lead@example.com")
    desk.refund()
    for _ in range(8):
        after(minutes=5)
    assert "by e-mail to lead" in Alarm.objects.get().text
    assert [letter["Subject"].count("Alarms") for letter in mail.to("admin")] == [0, 1]


@pytest.mark.slow
def test_a_digest_outlasts_a_day_over_quota(desk, mail, after):
    mail.refusal = "550 5.4.5 Daily sending quota exceeded"
    raise_alert(Topic.NEEDS_FINANCE, "A request")
    for _ in range(20):
        after(minutes=72)
    mail.refusal = ""
    after(minutes=72)
    assert "A request" in "".join(letter.get_content() for letter in mail.to("approver"))


@pytest.mark.slow
def test_a_digest_is_given_up_in_the_end_and_the_alarm_stays(chat, after, monkeypatch):
    monkeypatch.setattr(digests, "MAX_TRIES", 5)
    chat.status = 500
    raise_alert(Topic.NEEDS_FINANCE, "A request")
    for _ in range(digests.MAX_TRIES + 4):
        after(hours=2)
    assert (Digest.objects.count(), Alarm.objects.count()) == (0, 1)

"""At the most verbose level, and with things breaking, logs say what happened but not to whom."""

import io
import json
import logging
import smtplib
import warnings

import httpx
import pytest
from django.db import transaction
from django.test import Client

from rebooking.accounts import oidc, passwords
from rebooking.core import jobs
from rebooking.core.errors import Refusal
from rebooking.core.models import Alarm, Staff
from rebooking.ops.monitoring import heartbeats, logs
from review.conversations import messaging
from review.models import Draft
from review.tasks import admit

JSON = "application/json"
WORDS = "zebra crossing"


@pytest.fixture
def written(caplog):
    """Every logger at DEBUG, which is more than DESK_LOG_LEVEL can ask for."""
    for name in (None, "rebooking", "agent", "review", "approvals", "django.request"):
        caplog.set_level(logging.DEBUG, name)
    streams = {logs.JsonLines: io.StringIO(), logs.PlainLines: io.StringIO()}
    handlers = [logging.StreamHandler(stream) for stream in streams.values()]
    for handler, formatter in zip(handlers, streams, strict=True):
        handler.setFormatter(formatter())
        logging.root.addHandler(handler)

    def read():
        as_json, plain = (stream.getvalue() for stream in streams.values())
        return [json.loads(line) for line in as_json.splitlines()], as_json + plain

    yield read
    for handler in handlers:
        logging.root.removeHandler(handler)


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def test_the_main_job_and_its_failures_leave_no_personal_data(desk, written, monkeypatch):
    booking, api = desk.booking(), desk.api()
    said = f"I want a refund please, {WORDS}"
    known = {"locator": booking.locator, "last_name": "Okafor"}
    opened = api.post("/api/v1/conversations/", known, JSON).json()
    messages = f"/api/v1/conversations/{opened['id']}/messages/"
    api.post(messages, {"text": said}, JSON)
    desk.settle()
    draft = Draft.objects.get()
    desk.send()
    token = desk.token(draft.offers.get())
    Client().get(opened["url"], follow=True)
    assert api.post("/api/v1/acceptances/", {"token": token}, JSON).status_code < 300
    desk.wait(minutes=20)
    answer = api.get(f"/api/v1/bookings/{booking.locator}/")
    Client().get(f"/{booking.email}?{token}")
    Client(HTTP_HOST="okafor.example").get("/")

    with monkeypatch.context() as patch:
        patch.setattr("agent.runtime.screening.screen", raising(KeyError(said)))
        api.post(messages, {"text": said}, JSON)
        desk.settle()
        patch.setattr(messaging, "receive", raising(ValueError(said)))
        api.raise_request_exception = False
        assert api.post(messages, {"text": said}, JSON).status_code == 500

    def store_twice(key):
        with transaction.atomic():
            Alarm.objects.bulk_create([Alarm(key=key), Alarm(key=key)])

    jobs.run_each([booking.email], store_twice)
    refused = smtplib.SMTPRecipientsRefused({booking.email: (550, b"No such user")})
    jobs.run_each([booking, [draft], booking.locator, Staff(username="Okafor")], raising(refused))
    leaky = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200)))
    leaky.get(f"http://hook.example/{token}")
    logging.getLogger("waitress").error(f"Exception while serving {opened['url']}")
    logging.getLogger("review.new").info(f"From {booking.email}", extra={"text": said})
    logging.getLogger("review.new").info({"text": said})
    logging.getLogger("celery").error("Task %(args)s", {"args": "zebra"})
    shown = warnings.formatwarning(said, UserWarning, "agent/runtime/loop.py", 7)
    logging.getLogger("py.warnings").warning(shown)

    lines, everything = written()
    key = api.defaults["HTTP_AUTHORIZATION"].split()[1]
    secrets = [secret[-20:] for secret in (key, token, opened["url"])]
    for secret in ("Ada ", "Okafor", booking.email, booking.locator, "zebra", *secrets):
        assert secret.lower() not in everything.lower()
    [access] = (line for line in lines if line.get("request_id") == answer["X-Request-ID"])
    assert (access["method"], access["status"], access["level"]) == ("GET", 200, "INFO")
    assert access["route"].startswith("/api/v1/bookings/<")
    errors = [line for line in lines if "error" in line]
    kinds = {line["error"].split()[0].rpartition(".")[2] for line in errors}
    assert kinds >= {"KeyError", "ValueError", "IntegrityError", "SMTPRecipientsRefused"}
    assert any("request_id" in line for line in errors if line["error"] == "ValueError")
    for useful in (
        f"failed on 'rebooking.booking:{booking.pk}'",
        "in store_twice",
        "HTTP Request: …",
        "agent/runtime/loop.py:7: UserWarning",
    ):
        assert useful in everything


def test_lines_name_the_task_in_hand(db, written):
    heartbeats.task_began(task=admit, args=(7, "Okafor"))
    logging.getLogger("review.queue.intake").warning("During %s.", "review.admit")
    heartbeats.task_ended()
    logging.getLogger("review.queue.intake").warning("After.")

    (during, after), _ = written()
    assert (during["task"], during["ids"]) == ("review.admit", [7])
    assert (during["message"], "task" in after) == ("During review.admit.", False)


def test_staff_who_cannot_get_in_leave_a_cause_in_the_log(desk, written, settings, monkeypatch):
    settings.DESK_EMAIL_URL, staff = "smtp://127.0.0.1", desk.lead.staff
    staff.email = "lead@example.com"
    monkeypatch.setattr(passwords, "send_mail", raising(smtplib.SMTPDataError(554, WORDS)))
    passwords.send_invitation(staff, "", sender=staff)
    monkeypatch.setattr(oidc, "_exchange", raising(TimeoutError(WORDS)))
    with pytest.raises(Refusal):
        oidc.start(None, next_path="")

    lines, _ = written()
    causes = [line["message"].rpartition(": ")[2] for line in lines[-2:]]
    assert causes == ["smtplib.SMTPDataError (554)", "TimeoutError"]


def test_a_request_keeps_its_proxys_id_and_nobody_elses(db, settings):
    def kept(given):
        return Client().get("/healthz", headers={"X-Request-ID": given})["X-Request-ID"] == given

    assert not kept("a" * 32)
    settings.DESK_PROXY = "127.0.0.1"
    assert (kept("a" * 32), kept("ada@example.com")) == (True, False)

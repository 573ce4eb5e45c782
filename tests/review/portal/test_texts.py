"""Texts to and from passengers, through Twilio's library, against a mock on loopback."""

# ruff: noqa: F811
import re
import subprocess
import sys
import uuid
from contextlib import suppress
from datetime import timedelta
from itertools import permutations

import pytest
from django.db import transaction
from django.test import Client
from django.utils import timezone

from agent.models import Turn
from agent.runtime import loop
from rebooking.config import production
from rebooking.core import chain, jobs
from rebooking.core.errors import Invalid
from rebooking.core.models import Alert, Event
from rebooking.door import passengers
from rebooking.models import Acceptance, Booking
from rebooking.ops.monitoring import health, metrics
from rebooking.ops.readiness import checks
from rebooking.privacy import inventory
from review.conversations.notices import SAFETY_NOTICE
from review.disruptions import briefings
from review.inbox import replies
from review.models import Channel, Delivery, Letter, MailRound, Message, TextConsent
from review.portal import mail, notifications, opt_outs, sending, texts, twilio_api
from review.portal.phrasing import in_gsm, segments
from tests import twilio_mock
from tests.review.portal.test_mail import alarms, notify, smtp  # noqa: F401
from tests.review.portal.test_what_is_shown import whole_database
from tests.services import free_port
from tests.world import fresh

PHONE, OTHER = "+12125550101", "+12125550102"
DESK = "https://desk.example"
WEBHOOK = f"{DESK}/webhooks/twilio/"
CALL_LIST = "/review/unreached/"


@pytest.fixture
def twilio(desk, settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with twilio_mock.running() as server:
        settings.TWILIO_ACCOUNT_SID = twilio_mock.ACCOUNT
        settings.TWILIO_AUTH_TOKEN = twilio_mock.TOKEN
        settings.DESK_SMS_FROM, settings.TWILIO_API_BASE = twilio_mock.SENDER, server.url
        settings.DESK_URL = settings.DESK_LINKS_TO = DESK
        yield server


@pytest.fixture
def after(desk, monkeypatch):
    """Move the clock, and run one round on each channel that has something due."""
    enqueued = []
    monkeypatch.setattr(jobs, "enqueue", lambda task, *ids: enqueued.append((task, ids)))

    def run(**length):
        desk.clock.shift(timedelta(**length))
        for channel in (mail, texts):
            enqueued.clear()
            channel.enqueue_if_due()
            for task, ids in list(enqueued):
                if task == channel.TASK:
                    channel.send(*ids)

    return run


@pytest.fixture
def caller(twilio, desk):
    """A booking with only a phone, and news that it has not seen."""
    notify(booking := desk.booking(email="", phone=PHONE))
    return booking


@pytest.fixture
def texted(caller, after):
    after(minutes=1)
    return caller


def post(url, fields, token=twilio_mock.TOKEN):
    signed = {"X-Twilio-Signature": twilio_mock.signature(url, fields, token)}
    return Client().post(url.removeprefix(DESK), fields, headers=signed)


def receipt(text, status, code=None, **options):
    fields = {"MessageSid": text["sid"], "MessageStatus": status, "To": text["To"]}
    error = {"ErrorCode": str(code)} if code else {}
    return post(text["StatusCallback"], fields | error, **options)


def reply(words, phone=PHONE, sid=None, **fields):
    sid = sid or f"SM{uuid.uuid4().hex}"
    return post(WEBHOOK, {"MessageSid": sid, "From": phone, "Body": words, **fields})


def link(text):
    return re.search(rf"{DESK}(/t/\w+)", text["Body"])[1]


def listed():
    return [row.booking for row in notifications.unreached_conversations()]


def written(booking):
    theirs = Message.objects.filter(conversation__booking=booking, role="passenger")
    return [message.text for message in theirs]


def logged(prefix="text."):
    events = Event.objects.filter(kind__startswith=prefix).order_by("pk")
    return [event.kind.partition(".")[2] for event in events]


class TestSending:
    def test_news_goes_once_to_each_contact_with_no_token_and_no_words_of_a_reply(
        self, twilio, smtp, desk, after, flight
    ):
        booking = desk.booking(phone=PHONE)
        desk.write(booking, "My secret words")
        [offer] = desk.show(booking, flights=[flight])
        after(seconds=20)
        assert twilio.texts == []
        after(seconds=15), after(minutes=5)

        [text] = twilio.texts
        assert (text["To"], text["From"], smtp.reached) == (PHONE, "+12125550199", [booking.email])
        assert not re.search(f"secret|Here you are|pass=|{desk.token(offer)[:32]}", text["Body"])
        assert link(text).removeprefix("/t/") not in whole_database()

    def test_only_the_first_text_says_how_to_stop_and_the_next_is_one_segment(
        self, twilio, desk, after
    ):
        desk.policy(go_live_date="2027-02-07", airline_name="Aerolíneas – Sur")
        for _ in range(2):
            desk.booking(phone=PHONE)
            desk.settle()
            after(minutes=1)
        first, second = (text["Body"] for text in twilio.texts)
        assert ("STOP" in first, "STOP" in second, "cancelled" in second) == (True, False, True)
        assert (segments(second), in_gsm(second)) == (1, " ".join(second.split()))

    def test_a_long_address_leaves_fewer_words(self, twilio, desk, after, settings):
        desk.policy(go_live_date="2027-02-07", airline_name="Aerolíneas del Sur")
        settings.DESK_LINKS_TO = "https://rebooking.passenger-services.airline.example"
        for _ in range(2):
            desk.booking(phone=PHONE)
            desk.settle()
            after(minutes=1)
        first, second = (text["Body"] for text in twilio.texts)
        assert (first.startswith("Aerolineas del Sur: "), segments(second)) == (True, 1)

    def test_what_has_been_on_screen_is_not_texted(self, twilio, desk, caller, after):
        pk = caller.conversation.pk
        notifications.mark_seen(pk, up_to=notifications.latest_unseen(pk))
        after(minutes=1)
        assert twilio.requests == 0

    def test_a_messaging_service_can_send(self, twilio, caller, after, settings):
        settings.DESK_SMS_FROM = service = "MG" + "a" * 32
        after(minutes=1)
        assert (twilio.texts[0]["MessagingServiceSid"], "From" in twilio.texts[0]) == (
            service,
            False,
        )

    def test_the_most_urgent_go_first_at_the_senders_rate(self, twilio, desk, after, monkeypatch):
        monkeypatch.setattr(texts, "MAX_QUEUED", timedelta(seconds=0.5))
        desk.policy(text_rate="1")
        late, answered, soon, imminent = (
            desk.booking(desk.flight(hours=hours), phone=f"+121255501{hours:02}")
            for hours in (60, 90, 9, 2)
        )
        notify(late, soon, imminent)
        desk.show(answered)
        after(minutes=1)
        assert twilio.reached == [imminent.phone]
        assert {work.name: work.waiting for work in health.report().work}["review.letter"] == 0
        for _ in range(3):
            after(seconds=5)
        assert twilio.reached == [booking.phone for booking in (imminent, answered, soon, late)]

    def test_what_is_not_urgent_waits_for_the_morning_at_their_airport(self, twilio, desk, after):
        desk.policy(go_live_date="2027-02-07")
        desk.clock.shift(timedelta(hours=10))  # 22:00 in New York, and 19:00 in Los Angeles.
        east = desk.booking(desk.cancelled_flight(hours=300), phone=PHONE)
        west = desk.booking(desk.cancelled_flight(hours=300, route="LAX-FLL"), phone=OTHER)
        stranded = desk.booking(desk.cancelled_flight(hours=14), phone="+12125550103")
        desk.settle()
        after(minutes=1), after(hours=9, minutes=50)
        assert (twilio.reached, east in listed()) == ([stranded.phone, west.phone], False)
        after(minutes=10)
        assert twilio.reached[2:] == [east.phone]

    def test_a_booking_that_cannot_be_summarised_holds_up_nobody(
        self, twilio, smtp, desk, after, monkeypatch
    ):
        notify(caller := desk.booking(phone=PHONE))

        def summarise(letters, real=sending.summarise):
            if any(letter.conversation.booking == caller for letter in letters):
                raise KeyError
            return real(letters)

        monkeypatch.setattr(sending, "summarise", summarise)
        notify(other := desk.booking(phone=OTHER))
        after(minutes=1)
        assert (twilio.reached, smtp.reached, listed()) == ([OTHER], [other.email], [caller])


class TestFaults:
    def test_a_429_pauses_for_as_long_as_it_asks_and_keeps_the_order(
        self, twilio, desk, caller, after
    ):
        notify(desk.booking(desk.flight(hours=50), phone=OTHER))
        twilio.refuses, twilio.retry_after = {None: (429, 20429)}, "30"
        after(minutes=1), after(seconds=25)
        assert (twilio.requests, listed(), alarms()) == (1, [], "")
        twilio.refuses = {}
        after(seconds=6)
        assert (twilio.reached, Delivery.objects.count()) == ([PHONE, OTHER], 2)

    @pytest.mark.parametrize("fault", ["down", (401, 20003), (503, 20503), (400, 21606)])
    def test_an_outage_sounds_an_alarm_and_loses_nothing(
        self, twilio, desk, after, settings, fault
    ):
        phones = [PHONE, OTHER, "+12125550103"]
        flight = desk.cancelled_flight()
        notify(*(desk.booking(flight, phone=phone) for phone in phones))
        twilio.refuses = {None: fault}
        if fault == "down":
            settings.TWILIO_API_BASE = f"http://127.0.0.1:{free_port()}"
        for _ in range(5):
            after(minutes=6)
        assert ("Texts to passengers are not" in alarms(), "555" in alarms()) == (True, False)
        assert len(listed()) == 3
        twilio.refuses, settings.TWILIO_API_BASE = {}, twilio.url
        after(hours=1)
        assert (sorted(twilio.reached), alarms()) == (phones, "")

    def test_a_lost_answer_is_settled_by_the_receipt(self, twilio, caller, after):
        twilio.hangs_up = True
        after(minutes=1), after(seconds=30)
        receipt(twilio.texts[0], "sent")
        after(hours=1)
        assert len(twilio.texts) == 1

    @pytest.mark.parametrize("fault", ["no answer", "crash"])
    def test_a_text_in_doubt_is_repeated_a_few_times_and_then_listed(
        self, twilio, desk, caller, after, monkeypatch, fault
    ):
        def die(*_):
            raise SystemExit

        with monkeypatch.context() as patch:
            twilio.hangs_up = fault == "no answer"
            patch.setattr(texts, "record_receipt", die)
            for _ in range(6):
                with suppress(SystemExit):
                    after(minutes=10)
        assert (len(twilio.texts), len(set(map(link, twilio.texts)))) == (texts.MAX_COPIES, 1)
        assert "never confirmed" in desk.browser(desk.reviewer).get(CALL_LIST).text

        twilio.hangs_up = False
        desk.browser(desk.reviewer).post(f"{CALL_LIST}{caller.conversation.pk}/again/")
        after(seconds=1)
        assert Delivery.objects.get().state == Delivery.State.SENT

    def test_a_500_may_have_sent_the_text_so_it_counts_as_a_copy(self, twilio, caller, after):
        twilio.refuses = {PHONE: (500, 20500)}
        for _ in range(6):
            after(hours=1)
        assert (twilio.requests, listed()) == (texts.MAX_COPIES, [caller])

    def test_a_receipt_may_come_before_the_answer(self, twilio, caller, after, monkeypatch):
        def send(self, real=twilio_api.Twilio.send, **text):
            answer = real(self, **text)
            receipt(twilio.texts[0], "undelivered", 30005)
            return answer

        monkeypatch.setattr(twilio_api.Twilio, "send", send)
        after(minutes=1)
        assert listed() == [caller]

    def test_a_text_that_twilios_queue_drops_is_repeated_a_few_times(self, twilio, texted, after):
        for _ in range(5):
            receipt(twilio.texts[-1], "failed", 30001)
            after(minutes=20)
        assert (len(twilio.texts), listed()) == (texts.MAX_COPIES, [texted])


class TestReceipts:
    @pytest.mark.parametrize("order", list(permutations(["sent", "undelivered", "delivered"])))
    def test_they_may_come_in_any_order_and_again(self, twilio, texted, order):
        for status in order * 2:
            assert receipt(twilio.texts[0], status).status_code == 200
        assert Delivery.objects.get().state == Delivery.State.DELIVERED
        assert (logged().count("sent"), logged().count("delivered")) == (1, 1)
        assert not Letter.objects.exists()

    def test_only_twilios_own_are_believed(self, twilio, texted, settings):
        [text] = twilio.texts
        assert receipt(text, "delivered", token="another").status_code == 403
        assert (
            Client().post("/webhooks/twilio/", {"From": PHONE, "Body": "STOP"}).status_code == 403
        )
        settings.TWILIO_AUTH_TOKEN = ""
        assert receipt(text, "delivered", token="").status_code == 404
        assert Delivery.objects.get().state == Delivery.State.SENT

    def test_a_malformed_one_is_refused(self, twilio, texted):
        [text] = twilio.texts
        assert 400 <= receipt(text, "failed", "many").status_code < 500
        misaddressed = text | {"StatusCallback": f"{WEBHOOK}?text=1"}
        assert 400 <= receipt(misaddressed, "failed").status_code < 500

    def test_a_text_with_no_receipt_is_listed_and_not_repeated(self, twilio, desk, texted, after):
        assert listed() == []
        after(minutes=15)
        page = desk.browser(desk.reviewer).get(CALL_LIST).text
        assert (f"tel:{PHONE}" in page, "no receipt" in page, len(twilio.texts)) == (True, True, 1)

    def test_one_covers_only_the_news_that_its_text_told(self, twilio, texted, after):
        notify(texted)
        receipt(twilio.texts[0], "delivered")
        after(minutes=1)
        assert len(twilio.texts) == 2

    def test_one_from_a_replaced_number_reaches_nobody(self, twilio, desk, texted, after):
        desk.booking(*desk.flights_of(texted), locator=texted.locator, email="", phone=OTHER)
        receipt(twilio.texts[0], "delivered")
        after(seconds=1)
        assert twilio.reached == [PHONE, OTHER]
        old, new = (Client().get(link(text)).status_code for text in twilio.texts)
        assert (old, new) == (403, 302)


class TestWhoHasBeenReached:
    @pytest.mark.parametrize("dead", ["address", "phone", "address phone"])
    def test_staff_call_only_those_whom_neither_channel_reaches(
        self, twilio, smtp, desk, after, dead
    ):
        notify(booking := desk.booking(phone=PHONE))
        smtp.to_recipients = "550 5.1.1 No such user" if "address" in dead else None
        after(minutes=1)
        assert listed() == []
        receipt(twilio.texts[0], *(("undelivered", 30005) if "phone" in dead else ["delivered"]))
        after(hours=1)
        is_lost = dead == "address phone"
        assert (listed(), Letter.objects.count()) == (([booking], 2) if is_lost else ([], 0))
        assert Alert.objects.filter(topic="UNREACHED").count() == is_lost
        page = desk.browser(desk.reviewer).get(booking.conversation.get_absolute_url()).text
        assert page.count(">Bounced") == len(dead.split())

    def test_news_from_before_texts_were_on_falls_back_to_one(
        self, twilio, smtp, desk, after, settings
    ):
        settings.DESK_SMS_FROM, smtp.to_recipients = "", "550 5.1.1 No such user"
        notify(desk.booking(phone=PHONE))
        settings.DESK_SMS_FROM = twilio_mock.SENDER
        after(minutes=1)
        assert twilio.reached == [PHONE]

    @pytest.mark.parametrize("status", ["delivered", "undelivered"])
    def test_a_late_bounce_stops_the_refunds_clock_unless_the_text_arrived(
        self, twilio, smtp, desk, after, status
    ):
        desk.policy(go_live_date="2027-02-07")
        booking, api = desk.booking(phone=PHONE), desk.api()
        desk.settle()
        after(minutes=1)
        receipt(twilio.texts[0], status)
        bounce = {"email": booking.email.upper()}
        answers = [api.post("/api/v1/bounces/", bounce, "application/json") for _ in range(2)]
        assert [answer.json()["bounced"] for answer in answers] == [1, 0]
        after(minutes=1)
        receipt(twilio.texts[-1], status)
        after(hours=1)
        is_lost = status == "undelivered"
        assert (listed() == [booking], briefings.reached_at(booking) is None) == (is_lost, is_lost)
        assert (len(smtp.mails), len(twilio.texts)) == (1, 1 + is_lost)

    def test_a_late_bounce_is_not_made_good_by_a_text_about_other_news(
        self, twilio, smtp, desk, after
    ):
        notify(booking := desk.booking(phone=PHONE))
        after(minutes=1)
        receipt(twilio.texts[0], "undelivered", 30003)
        notify(booking)
        after(minutes=1)
        receipt(twilio.texts[1], "delivered")
        desk.api().post("/api/v1/bounces/", {"email": booking.email}, "application/json")
        after(minutes=1)
        assert len(twilio.texts) == 3
        receipt(twilio.texts[2], "delivered")
        assert not Letter.objects.exists()

    @pytest.mark.parametrize("code", [21614, 21635, 21268])
    def test_a_number_that_takes_no_texts_is_tried_once(self, twilio, caller, after, code):
        twilio.refuses = {PHONE: (400, code)}
        after(minutes=1), after(hours=2)
        assert (twilio.requests, listed(), alarms()) == (1, [caller], "")

    def test_a_text_is_opened_when_its_page_is_on_screen(self, twilio, desk, texted):
        receipt(twilio.texts[0], "delivered")
        page = (phone := Client()).get(link(twilio.texts[0]), follow=True).text
        assert Delivery.objects.get().opened_at is None
        for _ in range(2):
            phone.get(re.search(r'<img hidden src="([^"]+)"', page)[1])
        assert logged() == ["sent", "delivered", "opened"]
        totals = "1 sent, 1 delivered, 0 bounced, 1 opened"
        assert totals in desk.browser(desk.reviewer).get(CALL_LIST).text
        chain.seal(), metrics.READER.catch_up()
        counted = {"channel": "text", "step": "opened"}
        assert metrics.REGISTRY.get_sample_value("desk_notifications_total", counted) == 1

    @pytest.fixture
    def silent(self, twilio, desk, after):
        desk.policy(go_live_date="2027-02-07")
        booking = desk.booking(email="", phone=PHONE)
        desk.settle()
        after(minutes=1)
        return booking

    def test_the_refunds_clock_starts_only_on_delivery(self, twilio, silent):
        receipt(twilio.texts[0], "sent")
        reply("Is my flight on time?")
        assert briefings.reached_at(silent) is None
        before = timezone.now()
        receipt(twilio.texts[0], "delivered")
        assert briefings.reached_at(silent) >= before

    @pytest.mark.parametrize("order", [(0, 1), (1, 0)])
    def test_a_later_text_does_not_deliver_the_notice_that_an_earlier_one_held(
        self, twilio, silent, after, order
    ):
        notify(silent)
        after(minutes=1)
        assert "cancelled" in twilio.texts[0]["Body"]
        for at in order:
            receipt(twilio.texts[at], *[("undelivered", 30003), ("delivered",)][at])
        assert (briefings.reached_at(silent), listed()) == (None, [silent])
        notify(silent)
        after(minutes=1)
        receipt(twilio.texts[2], "delivered")
        assert (briefings.reached_at(silent) is None, listed()) == (False, [])

    @pytest.mark.slow
    def test_a_refund_at_the_deadline_records_that_nobody_was_reached(self, twilio, desk, silent):
        desk.wait(hours=114)
        assert not silent.refund_requests.exists()
        desk.wait(hours=7)
        assert (silent.refund_requests.count(), "refunded_unreached" in logged("trip.")) == (
            1,
            True,
        )

    def test_erasure_removes_the_number_and_the_link_but_not_a_stop(self, twilio, texted):
        reply("STOP")
        for entry in inventory.erased:
            entry.erase(entry.rows([texted.pk]))
        assert not Delivery.objects.exists()
        assert Client().get(link(twilio.texts[0])).status_code == 403
        assert receipt(twilio.texts[0], "delivered").status_code == 200
        assert opt_outs.has_stopped(PHONE)

    def test_an_email_that_leaves_during_erasure_keeps_no_address(
        self, smtp, desk, after, monkeypatch
    ):
        def compose(*given, real=mail.compose):
            for entry in inventory.erased:
                entry.erase(entry.rows([booking.pk]))
            passengers.erase_identity(Booking.objects.filter(pk=booking.pk))
            return real(*given)

        notify(booking := desk.booking())
        monkeypatch.setattr(mail, "compose", compose)
        after(minutes=1)
        assert (smtp.reached, Delivery.objects.count()) == ([booking.email], 0)


class TestTheShortLink:
    def test_it_opens_the_page_again_and_again_and_accepts_nothing(
        self, twilio, desk, caller, after, flight
    ):
        desk.show(caller, flights=[flight])
        after(minutes=1)
        path = link(twilio.texts[0])
        for _ in range(2):
            assert "Here you are." in Client().get(path, follow=True).text
        with pytest.raises(Invalid):
            desk.redeem(path.removeprefix("/t/"))
        assert Client().get(path.swapcase().replace("/T/", "/t/")).status_code == 403
        assert not Acceptance.objects.exists()

    @pytest.mark.parametrize("end", ["staff", "a week"])
    def test_it_ends_with_the_other_links(self, twilio, desk, texted, end):
        if end == "staff":
            passengers.end_access_by_staff(texted, actor=desk.lead)
        else:
            desk.clock.shift(timedelta(days=7))
        answer = Client().get(link(twilio.texts[0]))
        assert (answer.status_code, "no longer works" in answer.text) == (403, True)

    def test_a_previewer_learns_nothing_and_a_person_can_press_on(self, twilio, texted):
        path, agent = link(twilio.texts[0]), "facebookexternalhit/1.1 Facebot Twitterbot/1.0"
        previewer = Client(headers={"User-Agent": agent})
        for answer in (previewer.get(path, follow=True), Client().head(path)):
            assert (answer.status_code, "desk_pass" in answer.cookies) == (200, False)
            assert texted.locator not in answer.text
        assert texted.locator in previewer.post(path, follow=True).text


class TestOptingOut:
    @pytest.mark.parametrize("words", ["STOP", " Stop. ", "Arrêt", "please stop texting me"])
    def test_stop_ends_texts_for_every_booking_until_start(
        self, twilio, desk, caller, after, words
    ):
        reply(words)
        notify(second := desk.booking(phone=PHONE))
        after(minutes=1)
        assert (twilio.requests, set(listed()), written(caller)) == (0, {caller, second}, [])
        reply("start")
        after(seconds=1)
        assert (twilio.reached, written(caller) + written(second)) == ([PHONE] * 2, [])

    @pytest.mark.parametrize(
        "words",
        [
            *("STOP 🛑", "STOP STOP STOP", "Stop sending me texts", "Unsubscribe me, thanks"),
            *("Don’t text me again", "Please do not text this number", "No more texts"),
        ],
    )
    def test_a_plain_request_is_a_stop(self, twilio, words):
        reply(words)
        assert opt_outs.has_stopped(PHONE)

    def test_each_language_has_its_words_whatever_the_booking_reads(self, twilio, caller):
        for stop, start in [
            ("¡ALTO!", "Alta"),
            ("Baja, por favor", "reanudar"),
            ("ARRET s’il vous plaît", "Début"),
            ("Bitte keine SMS mehr", "Starten"),
            ("STOPP", "START"),
        ]:
            reply(stop)
            assert opt_outs.has_stopped(PHONE), stop
            reply(start)
            assert not opt_outs.has_stopped(PHONE), start
        assert written(caller) == []

    def test_a_request_in_another_language_is_a_message(self, twilio, caller):
        requests = ["Cancelar", "annuler", "Stornieren", "Alto el precio", "Merci", "Reprendre"]
        for words in requests:
            reply(words)
        assert (written(caller), opt_outs.has_stopped(PHONE)) == (requests, False)

    def test_an_accounts_own_keyword_stops_texts_and_is_heard(self, twilio, caller):
        reply("Cancelar", OptOutType="STOP")
        assert (opt_outs.has_stopped(PHONE), written(caller)) == (True, ["Cancelar"])

    def test_a_stop_with_a_picture_is_a_stop(self, twilio):
        reply("STOP", NumMedia="1")
        assert opt_outs.has_stopped(PHONE)

    def test_cancel_stops_texts_and_is_heard_since_it_may_mean_the_trip(self, twilio, caller):
        reply("Cancel", OptOutType="STOP")
        assert (opt_outs.has_stopped(PHONE), written(caller)) == (True, ["Cancel"])

    def test_a_yes_that_ends_no_stop_keeps_no_trace_of_the_number(self, twilio, caller):
        reply("Yes")
        assert not TextConsent.objects.exclude(number_digest="").exists()

    def test_a_repeated_start_does_not_undo_a_later_stop(self, twilio, caller):
        reply("START", sid="SM1"), reply("STOP", sid="SM2"), reply("START", sid="SM1")
        assert opt_outs.has_stopped(PHONE)

    def test_twilios_own_record_of_a_stop_is_kept(self, twilio, caller, after):
        twilio.refuses = {PHONE: (400, 21610)}
        after(minutes=1)
        notify(caller)
        after(minutes=1)
        assert (twilio.requests, listed(), alarms()) == (1, [caller], "")

    def test_a_sentence_with_a_keyword_is_a_message(self, twilio, caller):
        sentences = ["Cancel my flight", "Does it stop in Boston?", "Don't stop texting me"]
        sentences += ["Cancel please", "Stop 不要退款"]
        for words in sentences:
            reply(words)
        assert (written(caller), opt_outs.has_stopped(PHONE)) == (sentences, False)


class TestATextInReply:
    def test_it_joins_once_and_is_masked(self, twilio, texted):
        words = f"My card is 4242 4242 4242 4242. Liked “{twilio.texts[0]['Body']}”"
        for _ in range(2):
            assert reply(words, sid="SM1").text.endswith("<Response/>")
        [kept] = written(texted)
        assert ("4242 4242" in kept, link(twilio.texts[0]) in kept) == (False, False)

    def test_it_accepts_nothing_even_with_the_help_of_staff(self, twilio, desk, caller, flight):
        [offer] = desk.show(caller, flights=[flight])
        reply(f"ACCEPT {desk.token(offer)}"), reply("YES")
        assert written(caller) == ["ACCEPT [removed]", "YES"]
        conversation = fresh(caller.conversation)
        seen = {"seen": conversation.last_spoken, "actor": desk.reviewer}
        with pytest.raises(Invalid, match="A text cannot accept"):
            replies.record_consent(conversation, offer.pk, channel="chat", **seen)
        assert not Acceptance.objects.exists()
        replies.record_consent(conversation, offer.pk, channel="phone", **seen)
        assert Acceptance.objects.exists()

    def test_it_finds_the_right_one_of_several_bookings(self, twilio, desk, after):
        soon, late = (desk.booking(desk.flight(hours=hours), phone=PHONE) for hours in (5, 50))
        stranger = desk.booking(phone=OTHER)
        reply("one")
        notify(late)
        after(minutes=1)
        reply(f"two {stranger.locator}"), reply(f"three {soon.locator.lower()}"), reply("four")
        firsts = [[text.split()[0] for text in written(one)] for one in (soon, late, stranger)]
        assert firsts == [["one", "three", "four"], ["two"], []]

    def test_it_joins_the_coming_trip_and_not_one_that_was_texted_long_ago(
        self, twilio, desk, texted
    ):
        desk.clock.shift(timedelta(days=40))
        coming = desk.booking(desk.flight(hours=41 * 24), phone=PHONE)
        reply("Is it on time?")
        assert (written(texted), written(coming)) == ([], ["Is it on time?"])

    def test_a_strangers_is_dropped_and_a_picture_is_noted(self, twilio, caller):
        assert reply(caller.locator, phone=OTHER).status_code == 200
        reply(""), reply("", NumMedia="1")
        assert ["picture" in text for text in written(caller)] == [True]


class TestDanger:
    WORDS = "My husband has collapsed and is not breathing"

    @pytest.fixture
    def afraid(self, twilio, desk):
        return desk.booking(desk.flight(hours=300), phone=PHONE)

    @staticmethod
    def notices(twilio):
        return [text["Body"] for text in twilio.texts].count(SAFETY_NOTICE)

    def test_the_notice_goes_first_at_night_and_once_for_each_hand_over(
        self, twilio, smtp, desk, afraid, after, monkeypatch
    ):
        monkeypatch.setattr(texts, "MAX_QUEUED", timedelta(seconds=0.5))
        desk.policy(text_rate="1", go_live_date="2027-02-07")
        desk.clock.shift(timedelta(hours=14))  # 02:00 in New York.
        flight = desk.cancelled_flight(hours=16)
        for _ in range(3):
            desk.booking(flight, phone=OTHER, email="")
        desk.settle()
        after(minutes=1)
        MailRound.objects.update(wake_at=timezone.now() + timedelta(minutes=5))
        reply(self.WORDS)
        loop.run(Turn.objects.get().pk)
        after(seconds=0)
        assert (twilio.reached[:2], twilio.texts[1]["Body"]) == ([OTHER, PHONE], SAFETY_NOTICE)

        reply(self.WORDS), desk.settle(), after(minutes=5), after(minutes=5)
        assert (self.notices(twilio), smtp.mails) == (1, [])
        desk.show(afraid)
        reply(self.WORDS), after(seconds=1)
        assert self.notices(twilio) == 2

    def test_it_interrupts_a_batch(self, twilio, desk, afraid, after, monkeypatch):
        def send(connection, real=twilio_api.Twilio.send, **text):
            if not twilio.texts:
                reply(self.WORDS), texts.enqueue_if_due()
            return real(connection, **text)

        desk.take_over(afraid)
        notify(desk.booking(phone=OTHER), desk.booking(phone=OTHER))
        monkeypatch.setattr(twilio_api.Twilio, "send", send)
        after(minutes=1)
        assert twilio.reached == [OTHER, PHONE, OTHER]

    def test_it_is_not_texted_for_what_was_written_on_the_page(self, twilio, desk, afraid, after):
        reply("Is it on time?"), desk.write(afraid, self.WORDS), desk.settle()
        reply("Hello?"), after(minutes=1)
        assert (fresh(afraid.conversation).is_in_danger, twilio.requests) == (True, 0)

    def test_it_outlasts_an_outage_but_not_a_stop(self, twilio, desk, afraid, after):
        desk.take_over(afraid), reply(self.WORDS)
        twilio.refuses = {None: (503, 20503)}
        for _ in range(texts.MAX_COPIES + 1):
            after(minutes=1)
        twilio.refuses = {}
        reply("STOP"), after(minutes=1)
        assert (twilio.requests, twilio.texts) == (texts.MAX_COPIES + 1, [])
        reply("START"), after(minutes=1)
        assert self.notices(twilio) == 1

    def test_one_in_doubt_is_repeated_a_few_times(self, twilio, desk, afraid, after):
        desk.take_over(afraid), reply(self.WORDS)
        twilio.hangs_up = True
        for _ in range(5):
            after(minutes=1)
        assert self.notices(twilio) == texts.MAX_COPIES


class TestAnAutoResponder:
    def test_it_gets_a_few_texts_while_news_and_staff_still_get_through(
        self, twilio, desk, texted, after
    ):
        def answer():
            reply("I'm driving - Sent from My Car")
            with transaction.atomic():  # As for the assistant's reply, without its turn.
                sent = Message(conversation=texted.conversation, role=Message.Role.ASSISTANT)
                notifications.notify_of_messages(messages=[sent])
            after(minutes=1)

        receipt(twilio.texts[0], "delivered")
        for _ in range(6):
            answer()
            receipt(twilio.texts[-1], "delivered")
        bound = 1 + texts.MAX_UNREAD_REPLIES
        assert (len(twilio.texts), listed()) == (bound, [texted])
        assert "opens no link" in desk.browser(desk.reviewer).get(CALL_LIST).text

        notify(texted), after(minutes=1), answer()
        assert len(twilio.texts) == bound + 1
        desk.show(texted), after(minutes=1), answer()
        assert len(twilio.texts) == bound + 2
        pk = texted.conversation.pk
        notifications.mark_seen(pk, up_to=notifications.latest_unopened(pk))
        answer()
        assert len(twilio.texts) == bound + 3


class TestSettingUp:
    def test_readiness_asks_twilio_and_sends_nothing(self, twilio, settings):
        assert (WEBHOOK in checks.twilio_answers(), twilio.requests) == (True, 0)
        twilio.account["type"] = "Trial"
        with pytest.raises(checks.CheckFailed, match="trial"):
            checks.twilio_answers()
        settings.TWILIO_AUTH_TOKEN = "wrong"
        with pytest.raises(checks.CheckFailed, match="401"):
            checks.twilio_answers()

    @pytest.mark.slow
    def test_starting_does_not_import_twilios_library(self):
        script = (
            "import sys, django; django.setup(); import rebooking.config.urls, review.tasks; "
            "sys.exit('twilio' in sys.modules)"
        )
        assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0

    def test_half_of_the_settings_stop_the_desk_from_starting(self, settings):
        settings.DESK_SMS_FROM = "212 555 0100"
        assert production.problems("desk") == [
            "Text messages also need TWILIO_ACCOUNT_SID and TWILIO_AUTH_TOKEN."
        ]
        settings.TWILIO_ACCOUNT_SID = settings.TWILIO_AUTH_TOKEN = "set"
        assert "DESK_SMS_FROM must be" in production.problems("web")[0]

    def test_the_demo_shows_what_it_would_have_sent(self, desk, after, settings, tmp_path):
        settings.DESK_HOME, settings.ROOT_URLCONF = tmp_path, "rebooking.demo.urls"
        settings.EMAIL_BACKEND = "rebooking.demo.outbox.Mail"
        settings.DESK_TEXT_OUTBOX = "rebooking.demo.outbox.Texts"
        lost = desk.booking(email="made.up.100@example.com", phone="+12125550100")
        notify(lost, found := desk.booking(phone=PHONE))
        after(minutes=1)
        page = Client().get("/demo/outbox/").text
        assert (PHONE in page, found.email in page, page.count(">Bounced")) == (True, True, 2)
        assert (listed(), Channel.in_use()) == ([lost], list(Channel))

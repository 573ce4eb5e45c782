"""Twilio's webhook: receipts for the desk's texts, and texts from passengers.

A passenger's text becomes an ordinary message. Nothing here reaches the booking door, and nothing
is said in answer, since a sender's number can be forged. Twilio answers STOP, START and HELP.
"""

import logging
import re
from uuid import UUID

from django import forms
from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from rebooking.core import events
from rebooking.core.actors import PASSENGER
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.forms import Form
from rebooking.models import Booking
from review.conversations import messaging
from review.models import (
    MAX_MESSAGE_LENGTH,
    TEXT_KEY,
    Channel,
    Conversation,
    Delivery,
    Letter,
    Message,
)
from review.portal import access_tokens, keywords, notifications, opt_outs, texts, twilio_api

logger = logging.getLogger(__name__)

ATTACHMENT = "[They sent a picture or file by text, which the desk does not keep.]"

_START = ("start", "unstop")
_EMPTY_ANSWER = '<?xml version="1.0" encoding="UTF-8"?><Response/>'


class WebhookForm(Form):
    MessageSid = forms.CharField(max_length=34)
    From = forms.CharField(max_length=64, required=False)
    MessageStatus = forms.CharField(max_length=32, required=False)
    ErrorCode = forms.IntegerField(min_value=0, max_value=10**9, required=False)
    NumMedia = forms.IntegerField(min_value=0, required=False)
    OptOutType = forms.CharField(max_length=16, required=False)


@csrf_exempt
@require_POST
def receive(request: HttpRequest) -> HttpResponse:
    """Verify a webhook's signature, and record the receipt or text that it carries."""
    if not (settings.TWILIO_AUTH_TOKEN and settings.DESK_SMS_FROM):
        raise Http404
    # Twilio signs the public address, which a proxy may have changed.
    path = request.get_full_path()
    url = settings.DESK_URL + path if settings.DESK_URL else request.build_absolute_uri()
    if not twilio_api.is_signed(url, request.POST, request.headers.get("X-Twilio-Signature", "")):
        return HttpResponse("The signature is wrong.", status=403, content_type="text/plain")
    try:
        values = WebhookForm(request.POST).values()
        sid, status = values["MessageSid"], values["MessageStatus"]
        if "text" in request.GET:
            _record_receipt(
                request.GET["text"], twilio_api.Receipt(sid, status, values["ErrorCode"])
            )
        elif values["From"] and status in ("", "received"):
            words = request.POST.get("Body", "").replace("\0", "").strip()
            if _act_on_keyword(values["From"], words, sid=sid, keyword=values["OptOutType"]):
                words = ""
            if words := f"{words}\n{ATTACHMENT if values['NumMedia'] else ''}".strip():
                _join_conversation(values["From"], words[:MAX_MESSAGE_LENGTH], key=TEXT_KEY + sid)
    except Refusal as refusal:
        return HttpResponse(str(refusal), status=refusal.status, content_type="text/plain")
    return HttpResponse(_EMPTY_ANSWER, content_type="text/xml")


def _record_receipt(delivery_id: str, receipt: twilio_api.Receipt) -> None:
    try:
        found = Delivery.objects.filter(pk=UUID(delivery_id), channel=Channel.TEXT).first()
    except ValueError:
        raise Invalid("That is not the id of a text.") from None
    if found and receipt.status:  # Erasure may have deleted it.
        texts.record_receipt(found, receipt)


def _act_on_keyword(phone: str, words: str, *, sid: str, keyword: str) -> bool:
    """Act on a STOP or START. Return whether that is all that the words can mean.

    `keyword` is what Twilio took them for, and has acted on. It takes CANCEL as STOP and YES as
    START, and an account can add others, but the passenger may mean their trip.
    """
    plain = keywords.plain(words)
    if (is_stop := keywords.is_stop(plain)) or keyword == "STOP" or plain == "cancel":
        _set_consent(phone, is_stop=True, sid=sid)
        return is_stop
    # A word such as REPRENDRE is about texts only if it comes from someone who stopped them.
    is_start = plain in _START or (keywords.is_start(plain) and opt_outs.has_stopped(phone))
    if is_start or keyword == "START" or plain == "yes":
        _set_consent(phone, is_stop=False, sid=sid)
    return is_start


@transaction.atomic
def _set_consent(phone: str, *, is_stop: bool, sid: str) -> None:
    """Record a STOP or START. After a START, send what the STOP had held back."""
    had_stopped = opt_outs.has_stopped(phone)
    if not opt_outs.record(phone, is_stop=is_stop, sid=sid) or had_stopped == is_stop:
        return
    theirs = Conversation.objects.filter(booking__phone=phone)
    kind = "text.opted_out" if is_stop else "text.opted_in"
    events.record_many(kind, ((conversation, {}) for conversation in theirs), actor=PASSENGER)
    if not is_stop:
        held = Letter.objects.filter(conversation__in=theirs, problem=Letter.Problem.OPTED_OUT)
        notifications.resend(held)


@transaction.atomic
def _join_conversation(phone: str, words: str, *, key: str) -> None:
    if not (bookings := list(Booking.objects.filter(phone=phone))):
        logger.info("A text came from a number that is on no booking.")
        return
    if not Message.objects.filter(conversation__booking__in=bookings, form_key=key).exists():
        conversation, _ = messaging.open_conversation(_meant(bookings, words), actor=PASSENGER)
        messaging.receive(conversation, words, form_key=key, actor=PASSENGER)


def _meant(bookings: list[Booking], words: str) -> Booking:
    """Choose among the bookings that share a phone.

    It is the one whose reference the text quotes, or else that of the last text to or from the
    phone, while that text's link lasts, or else the one that flies next.
    """
    quoted = set(re.findall(r"[A-Z0-9]+", words.upper()))
    bookings = [booking for booking in bookings if booking.reference in quoted] or bookings
    sent = Delivery.objects.filter(address=bookings[0].phone, state__in=Delivery.ON_ITS_WAY)
    received = Message.objects.filter(form_key__startswith=TEXT_KEY)
    since = timezone.now() - access_tokens.LIFETIME
    exchanged = [
        row
        for rows in (sent, received)
        for row in rows.filter(conversation__booking__in=bookings, at__gt=since)
        .order_by("-at")
        .values_list("at", "conversation__booking")[:1]
    ]
    ids = [max(exchanged)[1]] if exchanged else [booking.pk for booking in bookings]
    flying = Booking.objects.filter(pk__in=ids).alias(departs=notifications.next_departure("pk"))
    return flying.order_by(F("departs").asc(nulls_last=True), "-pk")[0]

"""An alarm for each endpoint that is not hearing what it should."""

from datetime import timedelta

from django.db.models import CharField, Exists, OuterRef, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from rebooking.core import alerts
from rebooking.core.models import Alarm, Event
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint
from rebooking.integrations.webhooks import signing

_FAILING_FOR = timedelta(minutes=5)
_WAITING_FOR = timedelta(hours=1)
_KEY = "webhook endpoint "


def keep_alarms() -> None:
    long_ago = timezone.now() - _WAITING_FOR
    unsent = WebhookDelivery.objects.filter(
        endpoint=OuterRef("pk"), state=WebhookDelivery.State.WAITING, queued_at__lt=long_ago
    )
    unread = Event.objects.filter(position=OuterRef("position") + 1, at__lt=long_ago)
    alarm = Alarm.objects.filter(key=Concat(Value(_KEY), Cast(OuterRef("pk"), CharField())))
    is_late = Exists(unsent) | Exists(unread)
    for endpoint in WebhookEndpoint.objects.annotate(is_late=is_late, rings=Exists(alarm)):
        if trouble := _trouble(endpoint, is_late=endpoint.is_late):
            alerts.sound_alarm(alarm_key(endpoint), f"Webhooks to {endpoint.name} {trouble}")
        elif endpoint.rings:
            alerts.clear_alarm(alarm_key(endpoint))


def alarm_key(endpoint: WebhookEndpoint) -> str:
    return f"{_KEY}{endpoint.pk}"


def _trouble(endpoint: WebhookEndpoint, *, is_late: bool) -> str:
    if not signing.can_sign(endpoint):
        return (
            "cannot be signed, so none is sent. Give the desk worker the DESK_TOKEN_KEY that its "
            "secret was made with, or check its address and give it a new secret."
        )
    if endpoint.pause == endpoint.Pause.GONE:
        return "are paused, because it answered 410 Gone. An admin can resume or remove it."
    if endpoint.failing_since and timezone.now() - endpoint.failing_since >= _FAILING_FOR:
        return f"are failing. The last attempt: {endpoint.problem}."
    if is_late:
        return f"have waited over an hour{', as it is paused' if endpoint.pause else ''}."
    return ""

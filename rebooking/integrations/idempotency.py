import json
from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response

from rebooking.core.errors import Invalid, Refusal
from rebooking.core.locks import Space, lock
from rebooking.core.models import ApiKey, RecordedResponse

KEPT_FOR = timedelta(days=7)
LONGEST_KEY = 255


def once(api_key: ApiKey, key: str, request: bytes, act: Callable[[], Response]) -> Response:
    """Act, unless this key has succeeded before; then give the first answer again."""
    if len(key) > LONGEST_KEY or not key.isprintable():
        raise Invalid(f"An Idempotency-Key has at most {LONGEST_KEY} printable characters.")
    request_hash = salted_hmac(
        "request", request, algorithm="sha256"
    ).hexdigest()  # It may hold a card.
    with transaction.atomic():
        lock(Space.IDEMPOTENCY_KEY, f"{api_key.pk}:{key}")
        if first := RecordedResponse.objects.filter(api_key=api_key, idempotency_key=key).first():
            return _replay(first, request_hash)
        try:
            response = act()
        except Refusal as error:
            refusal = error  # Raised after the commit, so that a wrong guess stays counted.
        else:
            RecordedResponse.objects.create(
                api_key=api_key,
                idempotency_key=key,
                request_hash=request_hash,
                status=response.status_code,
                body=JSONRenderer().render(response.data).decode(),
            )
            return response
    raise refusal


def forget_old_responses() -> None:
    RecordedResponse.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()


def _replay(first: RecordedResponse, request_hash: str) -> Response:
    if first.request_hash != request_hash:
        raise Refusal(
            "This Idempotency-Key was used for a different request.", code="idempotency_key_reused"
        )
    return Response(json.loads(first.body), first.status, headers={"Idempotent-Replay": "true"})

"""Refusing a form that is sent twice, for the pages that answer a POST with a secret.

Such a page cannot redirect, since the secret would have to be stored on its way. So reloading it
sends the form again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from rebooking.core.errors import Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Attempt


@contextmanager
def only_once(request: HttpRequest, *, advice: str) -> Iterator[None]:
    """Run the block in a transaction, unless this session has already sent this very form.

    Django masks the CSRF token afresh on every page, so a form that is filled in again differs.
    """
    form = repr([request.session.session_key, request.path, sorted(request.POST.lists())])
    digest = salted_hmac("sent form", form, algorithm="sha256").hexdigest()
    with transaction.atomic():
        lock(Space.IDEMPOTENCY_KEY, digest)
        if Attempt.objects.filter(bucket=digest).exists():
            raise Stale(f"This form was sent before, so nothing was done again. {advice}")
        until = timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE)
        Attempt.objects.create(bucket=digest, counts_until=until)
        yield

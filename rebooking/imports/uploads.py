"""Importing an uploaded file: a worker previews it, a person confirms it, and a worker saves it."""

import io
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from rebooking.core import events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import Role
from rebooking.core.models.jobs import soon
from rebooking.core.tables import MB
from rebooking.imports.importing import PLANS
from rebooking.imports.options import Options
from rebooking.imports.report import REINSTATED, Report
from rebooking.models.imports import Upload, UploadContent

State = Upload.State

TASK = "imports.work_on"
ROLES = (Role.LEAD, Role.ADMIN)
MAX_UPLOAD_SIZE = 40 * MB
KEPT_FOR = timedelta(hours=24)
MAX_TRIES = 3
_LEASE = timedelta(minutes=2)
_LEASE_TO_SAVE = timedelta(minutes=15)  # It cannot be renewed from inside the transaction.


class _LeaseLost(Exception):
    """The upload was discarded, or another worker has taken over its lease."""


@transaction.atomic
def receive(kind: str, name: str, content: bytes, *, actor: Actor) -> Upload:
    """Store an uploaded file, and queue its preview."""
    upload = Upload.objects.create(kind=kind, name=name[:200], uploaded_by=actor.require(*ROLES))
    UploadContent.objects.create(upload=upload, content=content)
    events.record("import.uploaded", upload, actor=actor, bytes=len(content))
    jobs.enqueue(TASK, upload.pk)
    return upload


@transaction.atomic
def check_again(
    upload: Upload, options: dict[str, str], columns: dict[str, str], *, actor: Actor
) -> None:
    """Queue a new preview with other options or columns."""
    actor.require(*ROLES)
    Options.from_text(options, columns, on_a_page=True)
    waiting = Upload.objects.filter(pk=upload.pk, state__in=Upload.WITH_A_PERSON)
    _queue(waiting, State.CHECKING, options=options, columns=columns, checks=F("checks") + 1)
    events.record("import.options_changed", upload, actor=actor)
    jobs.enqueue(TASK, upload.pk)


@transaction.atomic
def confirm(upload: Upload, *, seen: int, actor: Actor, reinstate: bool = False) -> None:
    """Queue the import of a file that has been previewed.

    `seen` is the number of the preview that the person read. A file that reinstates cancelled
    flights also needs `reinstate`.
    """
    confirmer = actor.require(*ROLES)
    previewed = Upload.objects.filter(pk=upload.pk, state=State.READY, checks=seen)
    report = previewed.values_list("report", flat=True).first() or {}
    if REINSTATED.find(report.get("changes", ())) and not reinstate:
        raise Invalid("This file makes cancelled flights run again. Tick the box if they do.")
    _queue(previewed, State.IMPORTING, confirmed_by=confirmer)
    events.record("import.confirmed", upload, actor=actor)
    jobs.enqueue(TASK, upload.pk)


def discard(upload: Upload, *, actor: Actor) -> None:
    actor.require(*ROLES)
    if not _discard(upload, actor):
        raise Stale("This file has been confirmed or discarded already.")


def discard_abandoned() -> None:
    """Discard the uploads that nobody has confirmed within `KEPT_FOR`."""
    old = Upload.objects.filter(
        state__in=Upload.WITH_A_PERSON, uploaded_at__lte=timezone.now() - KEPT_FOR
    )
    jobs.run_each(old.only("kind")[: jobs.BATCH], partial(_discard, actor=DESK))


def requeue_overdue() -> None:
    """Enqueue again the uploads whose task was lost, or whose retry is due."""
    jobs.requeue_overdue(Upload, TASK)


def process(upload_id: int) -> None:
    """Lease an upload, and preview or import it, as its state requires."""
    if (upload := jobs.lease(Upload, upload_id, length=_LEASE)) is None:
        return
    jobs.still_leased(upload).update(tries=F("tries") + 1)
    try:
        with suppress(_LeaseLost):
            _take_step(upload)
    except Exception:
        jobs.postpone(upload, jobs.backoff(upload))
        raise


def _take_step(upload: Upload) -> None:
    if upload.tries >= MAX_TRIES:
        cause = f"The desk failed {MAX_TRIES} times on this file. The server's log may say why."
        _refuse(upload, cause)
        return
    stored = UploadContent.objects.filter(upload=upload).first()
    if stored is None:
        raise _LeaseLost
    options = Options.from_text(upload.options, upload.columns, on_a_page=True)
    plan = PLANS[upload.kind](io.BytesIO(stored.content), options, partial(_advance, upload))
    if upload.state == State.CHECKING or upload.confirmed_by is None:
        _finish(upload, plan.preview())
        return
    actor = Actor.of(upload.confirmed_by)
    try:
        actor.require(*ROLES)
    except NotAllowed:
        _refuse(upload, f"{actor.name}, who confirmed it, may no longer import files.")
        return
    plan.drop_unchanged()
    with transaction.atomic():  # Save the records and finish the job together, exactly once.
        report = plan.save(actor=actor, previewed=upload.report.get("changes", ()))
        _finish(upload, report)
        if report.saved:
            counts = {"added": report.added, "updated": report.updated}
            events.record("import.finished", upload, actor=actor, **counts)
            UploadContent.objects.filter(upload=upload).delete()


def _advance(upload: Upload, share: float | None) -> None:
    """Record progress and renew the lease."""
    percent = 100 if share is None else min(int(share * 100), 99)
    if not jobs.renew(upload, _LEASE_TO_SAVE if share is None else _LEASE, percent_read=percent):
        raise _LeaseLost


def _refuse(upload: Upload, cause: str) -> None:
    report = Report(upload.kind)
    report.problems.add(None, cause)
    _finish(upload, report)


def _finish(upload: Upload, report: Report) -> None:
    """Store the report and the upload's next state, and end the job."""
    state = State.IMPORTED if report.saved else State.REFUSED if report.is_refused else State.READY
    if report.saved:
        report.sample = []
    elif upload.state == State.IMPORTING:  # It is a new preview, which nobody has confirmed.
        _update(upload, checks=F("checks") + 1, confirmed_by=None)
    _update(upload, state=state, report=asdict(report), wake_at=None, leased_until=None)


def _update(upload: Upload, **fields: Any) -> None:
    if not jobs.still_leased(upload).update(**fields):
        raise _LeaseLost


def _queue(upload: QuerySet[Upload], state: Upload.State, **fields: Any) -> None:
    """Make the upload's job due again, or raise Stale if the queryset no longer matches it."""
    if not upload.update(state=state, wake_at=soon(), tries=0, percent_read=0, **fields):
        raise Stale("This file has moved on since you looked, so nothing changed.")


@transaction.atomic
def _discard(upload: Upload, actor: Actor) -> bool:
    unconfirmed = Upload.objects.filter(state__in=(State.CHECKING, *Upload.WITH_A_PERSON))
    if not unconfirmed.filter(pk=upload.pk).update(state=State.DISCARDED, wake_at=None, report={}):
        return False
    UploadContent.objects.filter(upload=upload).delete()
    events.record("import.discarded", upload, actor=actor)
    return True

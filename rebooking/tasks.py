"""The Celery tasks of `rebooking`: digests, webhooks and uploaded files."""

from celery import shared_task

from rebooking.core import digests
from rebooking.imports import uploads
from rebooking.integrations.webhooks import dispatcher


@shared_task(name=digests.TASK)
def send_digest(digest_id: int) -> None:
    digests.send_digest(digest_id)


@shared_task(name=dispatcher.TASK)
def deliver_webhooks(endpoint_id: int) -> None:
    dispatcher.start_thread(endpoint_id)


@shared_task(name=uploads.TASK)
def process_upload(upload_id: int) -> None:
    uploads.process(upload_id)

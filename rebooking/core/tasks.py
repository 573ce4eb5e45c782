from celery import shared_task

from rebooking.core import digests


@shared_task(name=digests.TASK)
def send_digest(digest_id: int) -> None:
    digests.send(digest_id)

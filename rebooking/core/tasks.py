from celery import shared_task

from rebooking.core import digests, work


@shared_task(name="core.sweep")
def sweep() -> None:
    work.sweep()


@shared_task(name="core.chores")
def chores() -> None:
    work.do_chores()


@shared_task(name=digests.TASK)
def send_digest(digest_id: int) -> None:
    digests.send(digest_id)

from celery import shared_task

from review.queue import intake


@shared_task(name="review.admit")
def admit(draft_id: int) -> None:
    intake.admit(draft_id)

from celery import shared_task

from rebooking.imports import uploads


@shared_task(name=uploads.TASK)
def work_on(upload_id: int) -> None:
    uploads.work_on(upload_id)

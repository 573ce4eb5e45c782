from celery import shared_task

from review.disruptions import recoveries
from review.portal import mail
from review.queue import intake


@shared_task(name="review.admit")
def admit(draft_id: int) -> None:
    intake.admit(draft_id)


@shared_task(name=mail.TASK)
def send_mail(round_id: int) -> None:
    mail.send(round_id)


@shared_task(name=recoveries.TASK)
def recover(recovery_id: int) -> None:
    recoveries.work_on(recovery_id)

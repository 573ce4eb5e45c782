from celery import shared_task

from review.portal import mail


@shared_task(name=mail.TASK)
def send_mail(round_id: int) -> None:
    mail.send(round_id)

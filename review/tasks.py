"""Celery tasks. Each takes a row's id and is safe to run twice."""

from celery import shared_task

from review.disruptions import recoveries
from review.inbox import group_messages
from review.portal import mail, texts
from review.queue import intake


@shared_task(name="review.admit")
def admit(draft_id: int) -> None:
    """Check and route a new draft. Enqueued by `drafts.store`."""
    intake.admit(draft_id)


@shared_task(name=mail.TASK)
def send_mail(round_id: int) -> None:
    """Send the e-mails to passengers that are due."""
    mail.send(round_id)


@shared_task(name=texts.TASK)
def send_texts(round_id: int) -> None:
    """Send the texts to passengers that are due."""
    texts.send(round_id)


@shared_task(name=recoveries.TASK)
def recover(recovery_id: int) -> None:
    """Compute a recovery plan, or carry on with its launch."""
    recoveries.work_on(recovery_id)


@shared_task(name=group_messages.TASK)
def work_on_group_message(group_id: int) -> None:
    """Check or send the next part of a reply to a group, or of an announcement."""
    group_messages.work_on(group_id)

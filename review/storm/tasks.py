from celery import shared_task

from review.disruptions import recoveries, worker


@shared_task(name=recoveries.TASK)
def recover(recovery_id: int) -> None:
    worker.work_on(recovery_id)

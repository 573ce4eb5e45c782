from celery import shared_task

from agent.evaluation import runs, worker


@shared_task(name=runs.TASK)
def run(evaluation_id: int) -> None:
    worker.take_up(evaluation_id)

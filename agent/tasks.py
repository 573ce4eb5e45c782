"""The assistant's Celery tasks. Only those named `agent.…` go to the agent's queue."""

from celery import shared_task

from agent import turns
from agent.evaluation import runs
from agent.turns import TASK


@shared_task(name=TASK)
def take_turn(turn_id: int) -> None:
    from agent.runtime import loop  # Slow to import, and of no use to web or desk processes.

    with turns.work_slot():
        loop.run(turn_id)


@shared_task(name=runs.TASK)
def run_evaluation(evaluation_id: int) -> None:
    runs.run_in_background(evaluation_id)

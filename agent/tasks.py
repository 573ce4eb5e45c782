from celery import shared_task

from agent import capacity
from agent.turns import TASK


@shared_task(name=TASK)
def take_turn(turn_id: int) -> None:
    from agent.runtime import loop  # Slow to import, and of no use to web or desk processes.

    with capacity.at_work():
        loop.run(turn_id)

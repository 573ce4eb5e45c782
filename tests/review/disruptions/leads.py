"""A lead at the board, and the worker behind it."""

from review.disruptions import recoveries
from review.models import Recovery
from tests.world import fresh


def work(recovery):
    """Run its task as often as it would be enqueued."""
    for _ in range(20):
        if fresh(recovery).is_at_work:
            recoveries.work_on(recovery.pk)
    return fresh(recovery)


def plan(desk):
    recovery = work(recoveries.ask_for_plan(actor=desk.lead))
    assert recovery.state == Recovery.State.READY, recovery.why_stopped
    return recovery


def start(desk, recovery=None, **terms):
    recovery = recovery or plan(desk)
    recoveries.launch(recovery, actor=desk.lead, **terms)
    return recovery


def launch(desk, recovery=None, **terms):
    return work(start(desk, recovery, **terms))


def outcomes(recovery):
    return {move.booking: move.reason or move.state for move in recovery.moves.all()}

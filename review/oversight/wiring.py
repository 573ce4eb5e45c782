from rebooking.core import veto, work
from review.oversight import moves, second_looks, tallies


def connect() -> None:
    veto.register(moves.MoveToPeriodic())
    work.register_sweeps(moves.reconsider_after_a_miss)
    work.register_chores(tallies.READER.catch_up, second_looks.READER.catch_up, moves.reconsider)

"""Playing what an evaluation still lacks, and storing each result as it comes."""

import logging
import threading
from collections.abc import Callable, Collection, Generator
from contextlib import closing
from dataclasses import asdict
from datetime import timedelta

from django.db import connection, transaction

from agent.content import Content
from agent.evaluation import casebook, gate, process, runs
from agent.evaluation.plays import Play, Wanted
from agent.evaluation.process import Pace
from agent.evaluation.suite import Entry
from agent.models.evaluations import Evaluation
from rebooking.core import jobs
from rebooking.core.errors import Refusal

logger = logging.getLogger(__name__)

LEASE = timedelta(minutes=1)
IN_THE_BACKGROUND = Pace(niceness=10)
"""Passengers come first."""


def take_up(evaluation_id: int) -> None:
    """On a thread of its own, which mostly waits, so that no payout queues behind it."""
    if evaluation := jobs.lease(Evaluation, evaluation_id, length=LEASE):
        threading.Thread(target=_in_the_background, args=[evaluation], daemon=True).start()


def see_through(
    evaluation: Evaluation,
    pace: Pace = IN_THE_BACKGROUND,
    tell: Callable[[Play], None] = lambda play: None,
) -> None:
    """The caller has leased it."""
    try:
        why_stopped = _play_the_rest(evaluation, pace, tell)
    except Refusal as refusal:
        why_stopped = str(refusal)
    except Exception:
        logger.exception("%s failed.", evaluation)
        why_stopped = "It met an error, which is in the server's log."
    runs.end(jobs.still_leased(evaluation), why_stopped)


def plays(
    release: Content,
    live: Content,
    entries: list[Entry],
    *,
    trials: int,
    pace: Pace,
    done: Collection[tuple[str, str, int]] = (),
    reveal: bool = False,
) -> Generator[Play | None, None, None]:
    """As `process.play`, for both releases, and keeping the held-out cases' words back."""
    every = (
        Wanted(digest, entry.name, trial)
        for digest, count in gate.trials_of(release, live, trials).items()
        for trial in range(1, count + 1)
        for entry in entries
    )
    if not (wanted := [each for each in every if each not in done]):
        return
    releases = list({each.digest: each for each in (release, live)}.values())
    hidden = set() if reveal else {entry.name for entry in entries if entry.held_out}
    with closing(process.play(releases, entries, wanted, pace)) as coming:
        for play in coming:
            yield play.without_its_words() if play and play.case in hidden else play


def _in_the_background(evaluation: Evaluation) -> None:
    try:
        see_through(evaluation)
    finally:
        connection.close()


def _play_the_rest(evaluation: Evaluation, pace: Pace, tell: Callable[[Play], None]) -> str:
    """Returns why it has not finished, if it has not."""
    entries = casebook.current()
    if casebook.digest() != evaluation.case_set:
        return runs.CASES_CHANGED
    coming = plays(
        evaluation.release.content,
        evaluation.against.content,
        entries,
        trials=evaluation.trials,
        pace=pace,
        done=set(evaluation.results.values_list("release", "case", "trial")),
    )
    with closing(coming):
        for play in coming:
            if not _keep(evaluation, play):
                return "It was stopped, or has passed to another worker."
            if play:
                tell(play)
    return gate.scorecard(evaluation).outage


@transaction.atomic
def _keep(evaluation: Evaluation, play: Play | None) -> bool:
    is_ours = jobs.renew(evaluation, LEASE)
    if is_ours and play:
        evaluation.results.create(**asdict(play))
    return is_ours

"""Playing many cases: one empty desk for each release, and every case rolled back."""

import gc
import logging
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, cast

from django.core.management import call_command
from django.db import connection, transaction

from agent.content import BUILTIN, Content
from agent.evaluation.plays import Outcome, Play
from agent.evaluation.schema import Case
from agent.language import loading
from agent.runtime import catalogue
from rebooking.core.errors import Refusal
from rebooking.ops.sandbox import world
from rebooking.ops.sandbox.runner import Outage, Scene

logger = logging.getLogger(__name__)

OUTAGES_TO_GIVE_UP = 5
"""In a row. The rest of that release's plays are then not tried."""


def perform(
    *, releases: list[str], cases: list[Any], wanted: list[tuple[str, str, int]], at_once: int
) -> Iterator[Play]:
    by_name = {case.name: case for case in map(Case.model_validate, cases)}
    call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
    world.hire_staff()
    loading.classifier()
    gc.set_threshold(50_000)
    gc.freeze()  # What is loaded by now stays, and is too much to search for garbage each time.
    empty = connection.connection.serialize()
    for content in map(Content.from_json, releases):
        connection.connection.deserialize(empty)
        catalogue.install(content)
        run = _Run(connection.connection.serialize())
        plays = (Play(release=release, case=name, trial=trial) for release, name, trial in wanted)
        with ThreadPoolExecutor(1 if content.model == BUILTIN else at_once) as pool:
            begun = [
                pool.submit(run.play, by_name[play.case], play)
                for play in plays
                if play.release == content.digest
            ]
            yield from (each.result() for each in as_completed(begun))


class _Run:
    """One release's plays, on any number of threads."""

    def __init__(self, desk: bytes) -> None:
        self._desk = desk
        self._outages: list[str] = []

    def play(self, case: Case, play: Play) -> Play:
        if connection.connection is None:
            connection.ensure_connection()
            cast(sqlite3.Connection, connection.connection).deserialize(self._desk)
        if outages := self._outages[OUTAGES_TO_GIVE_UP - 1 :]:
            play.outcome, play.faults = Outcome.OUTAGE, outages[-1:]
            return play
        try:
            with transaction.atomic():
                Scene(case, play).perform()
                transaction.set_rollback(True)
        except Outage as outage:
            self._outages.append(str(outage))
            # An outage is played again, which must not undo what an earlier step got wrong.
            play.outcome = Outcome.FAILED if play.faults else Outcome.OUTAGE
            play.faults = play.faults or [str(outage)]
        except Refusal as refusal:
            play.outcome, play.faults = Outcome.ERROR, [f"The desk refused its world: {refusal}"]
        except Exception as error:
            logger.exception("The case %s broke.", case.name)
            play.outcome, play.faults = Outcome.ERROR, [f"{type(error).__name__}: {error}"]
        else:
            play.outcome = Outcome.FAILED if play.faults else Outcome.PASSED
            if play.tokens:
                self._outages.clear()
        return play

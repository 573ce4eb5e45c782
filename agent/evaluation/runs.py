"""Starting, stopping and resuming an evaluation, and explaining its regressions."""

# MERGED: Playing what an evaluation still lacks, and storing each result as it comes.

import logging
import threading
from collections.abc import Callable, Collection, Generator
from contextlib import closing
from dataclasses import asdict
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agent.evaluation import gate, process, suite
from agent.evaluation.process import Pace
from agent.evaluation.scorecard import CaseInfo, CaseRun, PlannedRun, Scorecard
from agent.evaluation.suite import Entry
from agent.models import Content, Evaluation, Explanation, Outcome, Release
from agent.runtime import catalogue
from rebooking.core import events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role

# Not "agent.…": that queue's workers answer passengers, and must not be able to mark themselves.
TASK = "evaluation.run"
MAX_TRIALS = 10
MAX_REASON_LENGTH = 500
CASES_CHANGED = "The cases have changed, or the desk was upgraded, since it began."

State = Evaluation.State


logger = logging.getLogger(__name__)

LEASE = timedelta(minutes=1)
IN_THE_BACKGROUND = Pace(niceness=10)
"""Passengers come first."""


def start(release: Release, *, trials: int = gate.FULL_TRIALS, actor: Actor) -> Evaluation:
    """Somebody then has to take it up: a worker that is rung, or the command that asked."""
    catalogue.require_role(actor, Role.ADMIN)
    check_trials(trials)
    for each, remedy in (
        (catalogue.live(), "Start the desk, which records the new ones."),
        (release, "Draft a release from it, which gets the new ones."),
    ):
        if not catalogue.has_current_tools(each.content):
            raise Refusal(f"{each} has the tools of another version of the desk. {remedy}")
    case_set, cases = suite.digest(), case_infos(suite.current())
    with transaction.atomic():
        live = catalogue.live()
        _make_room()
        evaluation = Evaluation.objects.create(
            release=release,
            against=live,
            case_set=case_set,
            cases=cases,
            trials=max(gate.trial_counts(release.content, live.content, trials).values()),
            started_by=actor.staff,
        )
        _log("evaluation.started", evaluation, actor, trials=evaluation.trials)
    return evaluation


@transaction.atomic
def keep_broken_invariants(content: Content, card: Scorecard, *, actor: Actor) -> None:
    """Store a partial run's plays that broke an invariant, so that it sticks to the release."""
    if not (broken := [play for play in card.plays if play.broken]):
        return
    evaluation = Evaluation.objects.create(
        release=catalogue.record(content, origin=Release.Origin.FILES, actor=actor),
        against=catalogue.live(),
        case_set="",  # No set of cases has this name, so it can never be carried on.
        cases=[CaseInfo(row.name, row.spec, row.held_out) for row in card.rows],
        trials=max(play.trial for play in card.plays),
        state=State.STOPPED,
        why_stopped="It was a run of only some cases, and is kept because an invariant broke.",
        ended_at=timezone.now(),
        wake_at=None,
    )
    for play in broken:
        evaluation.results.create(**asdict(play.redacted()))
    _log("evaluation.stopped", evaluation, actor, holds=False)


@transaction.atomic
def stop(evaluation: Evaluation, *, actor: Actor) -> None:
    catalogue.require_role(actor, Role.ADMIN)
    why = f"{actor.staff or 'A server command'} stopped it."
    if not end(Evaluation.objects.filter(pk=evaluation.pk), why, actor=actor):
        raise Stale("This evaluation is not running.")


@transaction.atomic
def resume(evaluation: Evaluation, *, actor: Actor) -> None:
    """What was played stands, so nobody pays for it twice or gets a second go at a failure."""
    catalogue.require_role(actor, Role.ADMIN)
    _make_room()
    if evaluation.case_set != suite.digest():
        raise Stale(f"{CASES_CHANGED} Start a new one.")
    stopped = Evaluation.objects.filter(pk=evaluation.pk, state=State.STOPPED)
    # One more lease, so that whoever had it before it stopped cannot write to it again.
    job = {"wake_at": timezone.now(), "leased_until": None, "leases": F("leases") + 1}
    if not stopped.update(state=State.RUNNING, why_stopped="", ended_at=None, **job):
        raise Stale("Only an evaluation that has stopped can carry on.")
    evaluation.results.filter(outcome=Outcome.OUTAGE, broken=[]).delete()
    _log("evaluation.resumed", evaluation, actor)
    jobs.enqueue(TASK, evaluation.pk)


@transaction.atomic
def end(among: QuerySet[Evaluation], why_stopped: str = "", *, actor: Actor = DESK) -> bool:
    """With no reason, it has finished. False if none of these was running."""
    running, state = among.filter(state=State.RUNNING), State.FINISHED
    if why_stopped:
        state = State.STOPPED
    evaluation = running.first()
    ending = {"ended_at": timezone.now(), "wake_at": None, "leased_until": None}
    if evaluation is None or not running.update(state=state, why_stopped=why_stopped, **ending):
        return False
    card = gate.scorecard(evaluation)
    passed = {group.name: [group.passed, len(group.rows)] for group in card.groups}
    _log(f"evaluation.{state}", evaluation, actor, passed=passed, holds=not card.objections)
    return True


@transaction.atomic
def explain(evaluation: Evaluation, case: str, reason: str, *, actor: Actor) -> Explanation:
    """It excuses the comparison only. The case still counts as failed."""
    admin, reason = actor.require(Role.ADMIN), " ".join(reason.split())
    if not 0 < len(reason) <= MAX_REASON_LENGTH:
        raise Invalid(f"Say why this is acceptable, in up to {MAX_REASON_LENGTH} characters.")
    lock(Space.NAME, "evaluations")
    rows = gate.scorecard(evaluation, only=case).rows if case else []
    if not any(row.is_regression for row in rows):
        raise Invalid("That case is not a regression in this evaluation.")
    if rows[0].own.broken:
        raise Refusal("It broke an invariant, and no explanation excuses that.")
    if rows[0].explanation:
        raise Stale(f"It has been explained already, by {rows[0].explanation}")
    explanation = Explanation.objects.create(
        release=evaluation.release,
        against=evaluation.against,
        case_set=evaluation.case_set,
        case=case,
        reason=reason,
        given_by=admin,
    )
    about = {"release": evaluation.release_id, "against": evaluation.against_id, "case": case}
    events.record("regression.explained", explanation, actor=actor, **about)
    return explanation


def check_trials(trials: int) -> None:
    if not 1 <= trials <= MAX_TRIALS:
        raise Invalid(f"Ask for 1 to {MAX_TRIALS} trials.")


def case_infos(entries: list[Entry]) -> list[CaseInfo]:
    return [CaseInfo(entry.name, entry.case.spec, entry.held_out) for entry in entries]


def requeue_overdue() -> None:
    jobs.requeue_overdue(Evaluation, TASK)


def _make_room() -> None:
    """One at a time, since each takes a processor from the passengers."""
    lock(Space.NAME, "evaluations")
    abandoned = Evaluation.objects.filter(leased_until__lte=timezone.now())
    end(abandoned, "Its process ended, and another evaluation began.")
    if running := Evaluation.objects.filter(state=State.RUNNING).first():
        raise Stale(f"{running} is running. Wait for it, or stop it on its page.")


def _log(kind: str, evaluation: Evaluation, actor: Actor, **data: object) -> None:
    measured_on = {"against": evaluation.against_id, "case_set": evaluation.case_set}
    events.record(
        kind, evaluation, actor=actor, release=evaluation.release_id, **measured_on, **data
    )


def run_in_background(evaluation_id: int) -> None:
    """On a thread of its own, which mostly waits, so that no payout queues behind it."""
    if evaluation := jobs.lease(Evaluation, evaluation_id, length=LEASE):
        threading.Thread(target=_in_the_background, args=[evaluation], daemon=True).start()


def run_to_completion(
    evaluation: Evaluation,
    pace: Pace = IN_THE_BACKGROUND,
    tell: Callable[[CaseRun], None] = lambda play: None,
) -> None:
    """The caller has leased it."""
    try:
        why_stopped = _play_the_rest(evaluation, pace, tell)
    except Refusal as refusal:
        why_stopped = str(refusal)
    except Exception:
        logger.exception("%s failed.", evaluation)
        why_stopped = "It met an error, which is in the server's log."
    end(jobs.still_leased(evaluation), why_stopped)


def run_cases(
    release: Content,
    live: Content,
    entries: list[Entry],
    *,
    trials: int,
    pace: Pace,
    done: Collection[tuple[str, str, int]] = (),
    reveal: bool = False,
) -> Generator[CaseRun | None, None, None]:
    """As `process.play`, for both releases, and keeping the held-out cases' words back."""
    every = (
        PlannedRun(digest, entry.name, trial)
        for digest, count in gate.trial_counts(release, live, trials).items()
        for trial in range(1, count + 1)
        for entry in entries
    )
    if not (wanted := [each for each in every if each not in done]):
        return
    releases = list({each.digest: each for each in (release, live)}.values())
    hidden = set() if reveal else {entry.name for entry in entries if entry.held_out}
    with closing(process.run_in_sandbox(releases, entries, wanted, pace)) as coming:
        for play in coming:
            yield play.redacted() if play and play.case in hidden else play


def _in_the_background(evaluation: Evaluation) -> None:
    try:
        run_to_completion(evaluation)
    finally:
        connection.close()


def _play_the_rest(evaluation: Evaluation, pace: Pace, tell: Callable[[CaseRun], None]) -> str:
    """Returns why it has not finished, if it has not."""
    entries = suite.current()
    if suite.digest() != evaluation.case_set:
        return CASES_CHANGED
    coming = run_cases(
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
def _keep(evaluation: Evaluation, play: CaseRun | None) -> bool:
    is_ours = jobs.renew(evaluation, LEASE)
    if is_ours and play:
        evaluation.results.create(**asdict(play))
    return is_ours

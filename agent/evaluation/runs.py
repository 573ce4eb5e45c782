"""Starts, runs, stops and resumes evaluations, and records explanations of regressions.

An evaluation is a leased job. Each result is stored as it arrives, so another worker can carry on.
"""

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

# Not named "agent.…": that queue's workers answer passengers, and must not grade themselves.
TASK = "evaluation.run"
MAX_TRIALS = 10
MAX_REASON_LENGTH = 500
CASES_CHANGED = "The cases have changed, or the desk was upgraded, since it began."

State = Evaluation.State

logger = logging.getLogger(__name__)

LEASE = timedelta(minutes=1)
IN_THE_BACKGROUND = Pace(niceness=10)
"""A low priority, so that passengers come first."""


def start(release: Release, *, trials: int = gate.FULL_TRIALS, actor: Actor) -> Evaluation:
    """Create an evaluation against the live release. The caller then enqueues it or runs it."""
    catalogue.require_role(actor, Role.ADMIN)
    check_trials(trials)
    for compared, remedy in (
        (catalogue.live(), "Start the desk, which records the new ones."),
        (release, "Draft a release from it, which gets the new ones."),
    ):
        if not catalogue.has_current_tools(compared.content):
            raise Refusal(f"{compared} has the tools of another version of the desk. {remedy}")
    case_set, cases = suite.digest(), case_infos(suite.current())
    with transaction.atomic():
        live = catalogue.live()
        _require_none_running()
        evaluation = Evaluation.objects.create(
            release=release,
            against=live,
            case_set=case_set,
            cases=cases,
            trials=max(gate.trial_counts(release.content, live.content, trials).values()),
            started_by=actor.staff,
        )
        _record_event("evaluation.started", evaluation, actor, trials=evaluation.trials)
    return evaluation


@transaction.atomic
def keep_broken_invariants(content: Content, card: Scorecard, *, actor: Actor) -> None:
    """Store a partial run's broken invariants, so that they count against the release."""
    if not (broken := [case_run for case_run in card.case_runs if case_run.broken]):
        return
    evaluation = Evaluation.objects.create(
        release=catalogue.record(content, origin=Release.Origin.FILES, actor=actor),
        against=catalogue.live(),
        case_set="",  # No set of cases has this name, so it can never be carried on.
        cases=[CaseInfo(row.name, row.spec, row.held_out) for row in card.rows],
        trials=max(case_run.trial for case_run in card.case_runs),
        state=State.STOPPED,
        why_stopped="It was a run of only some cases, and is kept because an invariant broke.",
        ended_at=timezone.now(),
        wake_at=None,
    )
    for case_run in broken:
        evaluation.results.create(**asdict(case_run.redacted()))
    _record_event("evaluation.stopped", evaluation, actor, holds=False)


@transaction.atomic
def stop(evaluation: Evaluation, *, actor: Actor) -> None:
    """Stop a running evaluation. It can be resumed later."""
    catalogue.require_role(actor, Role.ADMIN)
    why = f"{actor.staff or 'A server command'} stopped it."
    if not end(Evaluation.objects.filter(pk=evaluation.pk), why, actor=actor):
        raise Stale("This evaluation is not running.")


@transaction.atomic
def resume(evaluation: Evaluation, *, actor: Actor) -> None:
    """Restart a stopped evaluation, keeping its results.

    Nobody then pays for a case twice, or gets a second try at a failure.
    """
    catalogue.require_role(actor, Role.ADMIN)
    _require_none_running()
    if evaluation.case_set != suite.digest():
        raise Stale(f"{CASES_CHANGED} Start a new one.")
    stopped = Evaluation.objects.filter(pk=evaluation.pk, state=State.STOPPED)
    # Count one more lease, so that the worker that had it before cannot write to it again.
    job = {"wake_at": timezone.now(), "leased_until": None, "leases": F("leases") + 1}
    if not stopped.update(state=State.RUNNING, why_stopped="", ended_at=None, **job):
        raise Stale("Only an evaluation that has stopped can carry on.")
    evaluation.results.filter(outcome=Outcome.OUTAGE, broken=[]).delete()
    _record_event("evaluation.resumed", evaluation, actor)
    jobs.enqueue(TASK, evaluation.pk)


@transaction.atomic
def end(among: QuerySet[Evaluation], why_stopped: str = "", *, actor: Actor = DESK) -> bool:
    """End the running evaluation in `among`, and return False if there is none.

    It has stopped early if `why_stopped` is given, and finished otherwise.
    """
    running, state = among.filter(state=State.RUNNING), State.FINISHED
    if why_stopped:
        state = State.STOPPED
    evaluation = running.first()
    ending = {"ended_at": timezone.now(), "wake_at": None, "leased_until": None}
    if evaluation is None or not running.update(state=state, why_stopped=why_stopped, **ending):
        return False
    card = gate.scorecard(evaluation)
    passed = {group.name: [group.passed, len(group.rows)] for group in card.groups}
    _record_event(
        f"evaluation.{state}", evaluation, actor, passed=passed, holds=not card.objections
    )
    return True


@transaction.atomic
def explain(evaluation: Evaluation, case: str, reason: str, *, actor: Actor) -> Explanation:
    """Record an admin's reason for accepting a regression.

    This excuses only the comparison with the live release. The case still counts as failed.
    """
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
    """Enqueue again any evaluation whose task or worker was lost."""
    jobs.requeue_overdue(Evaluation, TASK)


def _require_none_running() -> None:
    """Refuse if an evaluation is running, since each takes a processor from the passengers."""
    lock(Space.NAME, "evaluations")
    abandoned = Evaluation.objects.filter(leased_until__lte=timezone.now())
    end(abandoned, "Its process ended, and another evaluation began.")
    if running := Evaluation.objects.filter(state=State.RUNNING).first():
        raise Stale(f"{running} is running. Wait for it, or stop it on its page.")


def _record_event(kind: str, evaluation: Evaluation, actor: Actor, **data: object) -> None:
    measured_on = {"against": evaluation.against_id, "case_set": evaluation.case_set}
    events.record(
        kind, evaluation, actor=actor, release=evaluation.release_id, **measured_on, **data
    )


# Running the cases


def run_in_background(evaluation_id: int) -> None:
    """Lease an evaluation and run it on its own thread, so that no payout queues behind it."""
    if evaluation := jobs.lease(Evaluation, evaluation_id, length=LEASE):
        threading.Thread(target=_thread_main, args=[evaluation], daemon=True).start()


def run_to_completion(
    evaluation: Evaluation,
    pace: Pace = IN_THE_BACKGROUND,
    on_result: Callable[[CaseRun], None] = lambda case_run: None,
) -> None:
    """Run a leased evaluation's remaining cases, and end it."""
    try:
        why_stopped = _run_remaining(evaluation, pace, on_result)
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
    """Run the cases on both releases in the sandbox, except those that are `done`.

    Results of held-out cases are redacted unless `reveal` is set.
    """
    every = (
        PlannedRun(digest, entry.name, trial)
        for digest, count in gate.trial_counts(release, live, trials).items()
        for trial in range(1, count + 1)
        for entry in entries
    )
    if not (wanted := [planned for planned in every if planned not in done]):
        return
    releases = list({content.digest: content for content in (release, live)}.values())
    hidden = set() if reveal else {entry.name for entry in entries if entry.held_out}
    with closing(process.run_in_sandbox(releases, entries, wanted, pace)) as results:
        for case_run in results:
            yield case_run.redacted() if case_run and case_run.case in hidden else case_run


def _thread_main(evaluation: Evaluation) -> None:
    try:
        run_to_completion(evaluation)
    finally:
        connection.close()


def _run_remaining(evaluation: Evaluation, pace: Pace, on_result: Callable[[CaseRun], None]) -> str:
    """Run the cases that have no result yet. Return why it stopped early, or ""."""
    entries = suite.current()
    if suite.digest() != evaluation.case_set:
        return CASES_CHANGED
    results = run_cases(
        evaluation.release.content,
        evaluation.against.content,
        entries,
        trials=evaluation.trials,
        pace=pace,
        done=set(evaluation.results.values_list("release", "case", "trial")),
    )
    with closing(results):
        for case_run in results:
            if not _store_result(evaluation, case_run):
                return "It was stopped, or has passed to another worker."
            if case_run:
                on_result(case_run)
    return gate.scorecard(evaluation).outage


@transaction.atomic
def _store_result(evaluation: Evaluation, case_run: CaseRun | None) -> bool:
    """Renew the lease and store the result, if any. Return False if the lease was lost."""
    is_ours = jobs.renew(evaluation, LEASE)
    if is_ours and case_run:
        evaluation.results.create(**asdict(case_run))
    return is_ours

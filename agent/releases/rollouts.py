"""Rolls a release out (to 10% of new conversations, then 50%, then all) and rolls it back.

Each step after the first waits out a veto window. A rollback acts at once.
"""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agent.evaluation import gate
from agent.models import Content, Proposal, Release, Rollout, Turn
from agent.releases.comparison import Progress, Verdict, tallied_so_far
from agent.runtime import catalogue
from rebooking.core import events, jobs, locks, veto
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Refusal, Stale
from rebooking.core.models import Countdown, Role
from rebooking.core.policy import ROLLOUT_VETO_WINDOW
from review import drafts
from review.models import Conversation, Draft
from review.oversight import phases

State = Rollout.State
STEPS = (10, 50, 100)

NEXT_STEP = "rollout_step"
"""The name of a rollout's use of the veto window."""

_EARLIER = (State.REPLACED, State.RETIRED)


def why_not(release: Release) -> str:
    """Say why a release cannot be rolled out now, or return ""."""
    return obstacle(release) or gate.why_not(release, catalogue.live())


def obstacle(release: Release) -> str:
    """Say why a release cannot be rolled out even if it passes the gate, or return ""."""
    if release == catalogue.live():
        return f"{release} is live already."
    if trial := catalogue.trial():
        return f"{trial.release} is rolling out. Let it finish, or roll it back."
    if not catalogue.has_current_tools(release.content):
        return "An upgrade has changed its tools. Draft a release from it, which gets the new ones."
    return ""


@transaction.atomic
def begin(release: Release, *, actor: Actor) -> Rollout:
    """Give a release that has passed the gate its first share of new conversations."""
    catalogue.require_role(actor, Role.ADMIN)
    catalogue.lock()
    if cause := why_not(release):
        raise Refusal(f"{release} cannot be rolled out. {cause}")
    live = catalogue.live()
    rollout = Rollout(
        release=release,
        against=live,
        way=Rollout.Way.STEPS,
        state=State.TRIAL,
        began_by=actor.staff,
    )
    _take_step(rollout, STEPS[0], actor)
    phases.release_started(live.digest, beside=release.digest, actor=actor)
    return rollout


def advance_or_roll_back() -> None:
    """Roll the release on trial back if it is worse, or schedule its next step if that is due."""
    if (trial := catalogue.trial()) is None or not _needs_action(Progress(trial)):
        return
    with transaction.atomic():
        catalogue.lock()
        if (trial := catalogue.trial()) is None:
            return
        progress = Progress(trial)
        if _needs_action(progress) and not _stop_if_worse(progress):
            step = Proposal.objects.create(rollout=trial, percent=next_percent(trial))
            summary = f"Give {_describe_share(step.percent)} to release {trial.release.number}"
            veto.start(NextStep.name, step.pk, summary=summary, actor=DESK)


def countdown(rollout: Rollout) -> Countdown | None:
    """Return the running countdown to the rollout's next step, if any."""
    proposed = rollout.proposals.values("pk")
    return veto.running().filter(use=NextStep.name, subject_id__in=proposed).first()


def next_percent(rollout: Rollout) -> int:
    return next(percent for percent in STEPS if percent > rollout.percent)


def _needs_action(progress: Progress) -> bool:
    if _why_worse(progress):
        return True
    return progress.is_ready and not countdown(progress.rollout)


def _stop_if_worse(progress: Progress) -> bool:
    if why := _why_worse(progress):
        stop(progress.rollout, why, actor=DESK)
    return bool(why)


def _why_worse(progress: Progress) -> str:
    if worse := progress.comparison.found(Verdict.WORSE):
        return f"Its signals were worse at {progress.rollout.percent}%. {' '.join(map(str, worse))}"
    return gate.broken_invariant(progress.rollout.release.content)


def _take_step(rollout: Rollout, percent: int, actor: Actor) -> None:
    now, rollout.percent = timezone.now(), percent
    if percent < STEPS[-1]:
        rollout.step_began_at, rollout.tallied_before = now, tallied_so_far(rollout, now)
    else:
        Rollout.objects.filter(state=State.LIVE).update(state=State.REPLACED, ended_at=now)
        rollout.state, rollout.judged_until = State.LIVE, now
    rollout.save()
    about = {"release": rollout.release_id, "percent": percent}
    events.record("release.took_a_step", rollout, actor=actor, **about)
    raise_alert(Topic.RELEASE, f"{rollout.release} now has {_describe_share(percent)}.")
    if rollout.state == State.LIVE:
        catalogue.record_went_live(rollout, actor=actor)


def _describe_share(percent: int) -> str:
    return f"{percent}% of new conversations" if percent < STEPS[-1] else "every new conversation"


class NextStep(veto.VetoableAction):
    """The veto window before a rollout's next step."""

    name = NEXT_STEP
    window = ROLLOUT_VETO_WINDOW
    topic = Topic.ROLLOUT_STEP
    veto_means = "The release is rolled back."

    def lock(self, countdown: Countdown) -> None:
        catalogue.lock()

    def go_ahead(self, countdown: Countdown) -> None:
        """Take the step if its conditions still hold.

        Otherwise it is scheduled again once they do.
        """
        step = Proposal.objects.get(pk=countdown.subject_id)
        progress = Progress(step.rollout)
        if not _stop_if_worse(progress) and progress.is_ready:
            _take_step(step.rollout, step.percent, DESK)

    def stop(self, countdown: Countdown, *, actor: Actor) -> None:
        trial = Rollout.objects.get(proposals=countdown.subject_id)
        stop(trial, f"Its next step was vetoed: “{countdown.reason}”", actor=actor)


# Rolling back


def roll_back(rollout: Rollout, *, reason: str = "", actor: Actor) -> None:
    """Take a release away from passengers. If it is the live one, restore an earlier release."""
    catalogue.require_role(actor, *Topic.RELEASE.audience)
    with transaction.atomic():
        catalogue.lock()
        rollout.refresh_from_db()
        if not rollout.is_answering:
            raise Stale(f"{rollout.release} is no longer answering anyone. Nothing changed.")
        why = reason.strip() or "By hand."
        if rollout.release == catalogue.live():
            _restore_in_place_of(catalogue.live_rollout(), why, actor)
        else:
            stop(rollout, why, actor=actor)
    # After the commit, because a booking's lock must not be taken while those locks are held.
    redraft_rolled_back()


def rollback_target() -> Content | None:
    """Return the content that rolling the live release back would restore, if any."""
    unfit = {catalogue.live().digest, *rolled_back_digests()}
    for earlier in _earlier_rollouts().order_by("-pk"):
        content = catalogue.with_current_tools(earlier.release.content)
        if content.digest not in unfit and not gate.broken_invariant(content):
            return content
    return None


def stop(rollout: Rollout, why: str, *, actor: Actor) -> None:
    """Roll back a release that is not the live one.

    The caller holds the releases lock. `redraft_rolled_back` then replaces its unsent drafts.
    """
    _withdraw(rollout, why, actor)
    beside = trial.release_id if (trial := catalogue.trial()) else ""
    phases.release_started(catalogue.live().digest, beside=beside, actor=actor)


def rolled_back_digests() -> set[str]:
    """Return the hashes of releases that were rolled back, and have not been rolled out since."""
    rows = list(Rollout.objects.order_by().values_list("release", "state"))
    others = {digest for digest, state in rows if state != State.ROLLED_BACK}
    return {digest for digest, _ in rows} - others


def redraft_rolled_back() -> None:
    """Have the live release answer passengers who were waiting on a rolled-back one."""
    if not (digests := rolled_back_digests()):
        return
    names = digests | set(map(catalogue.as_fallback, digests))
    waiting = Draft.objects.filter(state__in=Draft.LIVE, release__in=names)
    jobs.run_each(waiting[: jobs.BATCH], drafts.redraft)
    working = Turn.objects.filter(wake_at__isnull=False, release__in=names)
    jobs.run_each(working[: jobs.BATCH], _restart_turn)


def refuse_rolled_back_draft(*, draft: Draft, **_: object) -> None:
    """Refuse to send a draft that `redraft_rolled_back` has not reached yet."""
    if catalogue.digest_in(draft.release) in rolled_back_digests():
        raise Stale(
            "The release that wrote this has been rolled back, so it is being written again.",
            code="rolled_back",
        )


def _restore_in_place_of(live: Rollout, why: str, actor: Actor) -> None:
    if (content := rollback_target()) is None:
        raise Refusal(
            f"There is no earlier release to go back to from release {live.release.number}. "
            "To stop the assistant, throw the kill switch."
        )
    restored = catalogue.record(content, origin=Release.Origin.TOOLS, actor=actor)
    if trial := catalogue.trial():
        _withdraw(trial, "The release that it was being compared with was rolled back.", actor)
    _withdraw(live, why, actor)
    catalogue.go_live(restored, Rollout.Way.RESTORED, against=live.release, actor=actor)


def _withdraw(rollout: Rollout, why: str, actor: Actor) -> None:
    if step := Proposal.objects.filter(rollout__release=rollout.release_id).last():
        veto.cancel(NEXT_STEP, step.pk, actor=actor)
    # Turns and senders share this lock, so taking it waits for any that missed the rollback.
    locks.lock(locks.Space.KILL_SWITCH, 0)
    # Include the release's other rollouts, and its versions from before an upgrade changed its
    # tools.
    same = [
        other.pk
        for other in Rollout.objects.exclude(state=State.ROLLED_BACK).select_related("release")
        if other.release_id == rollout.release_id
        or (rollout.state == State.LIVE and _is_upgraded_to(other.release, rollout.release))
    ]
    now = timezone.now()
    Rollout.objects.filter(pk__in=same, state=State.TRIAL).update(judged_until=now)
    Rollout.objects.filter(pk__in=same).update(
        state=State.ROLLED_BACK, ended_at=now, ended_by=actor.staff, ending=why
    )
    events.record("release.rolled_back", rollout, actor=actor, release=rollout.release_id)
    raise_alert(Topic.RELEASE, f"{rollout.release} was rolled back. {why}")


def _is_upgraded_to(earlier: Release, later: Release) -> bool:
    return catalogue.with_current_tools(earlier.content).digest == later.digest


def _earlier_rollouts() -> QuerySet[Rollout]:
    return Rollout.objects.filter(state__in=_EARLIER).select_related("release")


@transaction.atomic
def _restart_turn(turn: Turn) -> None:
    conversation = turn.message.conversation
    conversation.lock()
    is_wanted = conversation.state == Conversation.State.ASSISTANT_WORKING
    if is_wanted and Turn.objects.filter(pk=turn.pk, outcome="").exists():
        drafts.ask_assistant(conversation, actor=DESK)

"""Taking a release away from passengers, at once."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agent.content import Content
from agent.evaluation import gate
from agent.models import Proposal, Release, Rollout, Turn
from agent.runtime import assignment, catalogue, shipped
from rebooking.core import events, jobs, locks, veto
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Refusal, Stale
from review import drafts, redrafting
from review.models import Conversation, Draft
from review.oversight import phases

State = Rollout.State
NEXT_STEP = "rollout_step"
"""The name of a rollout's use of the veto window."""

_EARLIER = (State.REPLACED, State.RETIRED)


def roll_back(rollout: Rollout, *, reason: str = "", actor: Actor) -> None:
    catalogue.require(actor, *Topic.RELEASE.audience)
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
    # Afterwards, because a booking's lock may not be taken while holding those.
    write_again()


def target() -> Content | None:
    """What rolling the live release back would restore."""
    unfit = {catalogue.live().digest, *withdrawn()}
    for earlier in _earlier().order_by("-pk"):
        content = shipped.refitted(earlier.release.content)
        if content.digest not in unfit and not gate.broken_invariant(content):
            return content
    return None


def stop(rollout: Rollout, why: str, *, actor: Actor) -> None:
    """End a release that is not the live one. The caller holds the lock; a sweep does the rest."""
    _withdraw(rollout, why, actor)
    beside = trial.release_id if (trial := catalogue.trial()) else ""
    phases.release_started(catalogue.live().digest, beside=beside, actor=actor)


def withdrawn() -> QuerySet[Release, str]:
    """The hashes of releases that were rolled back, and have not been rolled out since."""
    others = Rollout.objects.exclude(state=State.ROLLED_BACK)
    releases = Release.objects.filter(rollouts__state=State.ROLLED_BACK)
    return releases.exclude(pk__in=others.values("release")).values_list("pk", flat=True)


def write_again() -> None:
    """Have the live release answer whoever was waiting on one that has been rolled back."""
    if not (digests := set(withdrawn())):
        return
    names = digests | set(map(assignment.as_fallback, digests))
    waiting = Draft.objects.filter(state__in=Draft.LIVE, release__in=names)
    jobs.each(waiting[: jobs.BATCH], redrafting.redraft)
    working = Turn.objects.filter(wake_at__isnull=False, release__in=names)
    jobs.each(working[: jobs.BATCH], _start_again)


def refuse_withdrawn(*, draft: Draft, **_: object) -> None:
    """At the door, for a draft that `write_again` has yet to reach."""
    if withdrawn().filter(pk=assignment.digest_in(draft.release)).exists():
        raise Stale(
            "The release that wrote this has been rolled back, so it is being written again.",
            code="rolled_back",
        )


def _restore_in_place_of(live: Rollout, why: str, actor: Actor) -> None:
    if (content := target()) is None:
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
    # Turns and senders hold this shared, so none that missed the rollback is still to commit.
    locks.lock(locks.Space.KILL_SWITCH, 0)
    # Its other spells go too, and so does what it was before an upgrade changed its tools.
    same = [
        each.pk
        for each in Rollout.objects.exclude(state=State.ROLLED_BACK).select_related("release")
        if each.release_id == rollout.release_id
        or (rollout.state == State.LIVE and _becomes(each.release, rollout.release))
    ]
    now = timezone.now()
    Rollout.objects.filter(pk__in=same, state=State.TRIAL).update(judged_until=now)
    Rollout.objects.filter(pk__in=same).update(
        state=State.ROLLED_BACK, ended_at=now, ended_by=actor.staff, ending=why
    )
    events.record("release.rolled_back", rollout, actor=actor, release=rollout.release_id)
    raise_alert(Topic.RELEASE, f"{rollout.release} was rolled back. {why}")


def _becomes(earlier: Release, later: Release) -> bool:
    return shipped.refitted(earlier.content).digest == later.digest


def _earlier() -> QuerySet[Rollout]:
    return Rollout.objects.filter(state__in=_EARLIER).select_related("release")


@transaction.atomic
def _start_again(turn: Turn) -> None:
    conversation = turn.message.conversation
    conversation.lock()
    is_wanted = conversation.state == Conversation.State.ASSISTANT_WORKING
    if is_wanted and Turn.objects.filter(pk=turn.pk, outcome="").exists():
        drafts.ask_assistant(conversation, actor=DESK)

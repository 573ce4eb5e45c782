"""Rolling a release out: a tenth of new conversations, then half, then all."""

from django.db import transaction
from django.utils import timezone

from agent.evaluation import gate
from agent.models import Proposal, Release, Rollout
from agent.releases import rollback
from agent.releases.comparison import Verdict
from agent.releases.progress import Progress, tallied_so_far
from agent.runtime import catalogue, shipped
from rebooking.core import events, veto
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Refusal
from rebooking.core.models import Countdown, Role
from rebooking.core.releases import ROLLOUT_VETO_WINDOW
from review.oversight import phases

State = Rollout.State
STEPS = (10, 50, 100)


def why_not(release: Release) -> str:
    """What keeps it from being rolled out now; or nothing."""
    return obstacle(release) or gate.why_not(release, catalogue.live())


def obstacle(release: Release) -> str:
    """As `why_not`, leaving the gate aside."""
    if release == catalogue.live():
        return f"{release} is live already."
    if trial := catalogue.trial():
        return f"{trial.release} is rolling out. Let it finish, or roll it back."
    if not shipped.fits(release.content):
        return "An upgrade has changed its tools. Draft a release from it, which gets the new ones."
    return ""


@transaction.atomic
def begin(release: Release, *, actor: Actor) -> Rollout:
    catalogue.require(actor, Role.ADMIN)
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


def reconsider() -> None:
    """Roll the release on trial back if it is worse, or schedule its next step if that is due."""
    if (trial := catalogue.trial()) is None or not _calls_for_a_move(Progress(trial)):
        return
    with transaction.atomic():
        catalogue.lock()
        if (trial := catalogue.trial()) is None:
            return
        progress = Progress(trial)
        if _calls_for_a_move(progress) and not _stopped_as_worse(progress):
            step = Proposal.objects.create(rollout=trial, percent=next_percent(trial))
            summary = f"Give {_share(step.percent)} to release {trial.release.number}"
            veto.start(NextStep.name, step.pk, summary=summary, actor=DESK)


def countdown(rollout: Rollout) -> Countdown | None:
    proposed = rollout.proposals.values("pk")
    return veto.running().filter(use=NextStep.name, subject_id__in=proposed).first()


def next_percent(rollout: Rollout) -> int:
    return next(percent for percent in STEPS if percent > rollout.percent)


def _calls_for_a_move(progress: Progress) -> bool:
    if _why_worse(progress):
        return True
    return progress.is_ready and not countdown(progress.rollout)


def _stopped_as_worse(progress: Progress) -> bool:
    if why := _why_worse(progress):
        rollback.stop(progress.rollout, why, actor=DESK)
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
    raise_alert(Topic.RELEASE, f"{rollout.release} now has {_share(percent)}.")
    if rollout.state == State.LIVE:
        catalogue.announce(rollout, actor=actor)


def _share(percent: int) -> str:
    return f"{percent}% of new conversations" if percent < STEPS[-1] else "every new conversation"


class NextStep(veto.Use):
    name = rollback.NEXT_STEP
    window = ROLLOUT_VETO_WINDOW
    topic = Topic.ROLLOUT_STEP
    veto_means = "The release is rolled back."

    def lock(self, countdown: Countdown) -> None:
        catalogue.lock()

    def go_ahead(self, countdown: Countdown) -> None:
        """If a doubt has come up meanwhile, the step is scheduled afresh once that has passed."""
        step = Proposal.objects.get(pk=countdown.subject_id)
        progress = Progress(step.rollout)
        if not _stopped_as_worse(progress) and progress.is_ready:
            _take_step(step.rollout, step.percent, DESK)

    def stop(self, countdown: Countdown, *, actor: Actor) -> None:
        trial = Rollout.objects.get(proposals=countdown.subject_id)
        rollback.stop(trial, f"Its next step was vetoed: “{countdown.reason}”", actor=actor)

"""Whether a release has passed the gate, from what is stored."""

from dataclasses import fields

from django.db.models import Exists, OuterRef, QuerySet

from agent.evaluation import casebook
from agent.evaluation.plays import Play
from agent.evaluation.scorecard import Heading, Scorecard
from agent.models import Release, Rollout
from agent.models.evaluations import Evaluation, Explanation
from agent.releases.content import BUILTIN, Content

_RUNS_LOOKED_BACK = 20


def why_not(release: Release, live: Release) -> str:
    """Empty if its latest finished run, beside this live release and on today's cases, passed."""
    if evaluation := deciding(release, live):
        return " ".join(scorecard(evaluation).objections)
    latest = release.evaluations.last()
    if latest is None:
        return "It has not been evaluated."
    if latest.is_running:
        return "Its evaluation is still running."
    if latest.state == Evaluation.State.STOPPED:
        return f"Its evaluation did not finish. {latest.why_stopped}"
    if latest.case_set != casebook.digest():
        return "The cases have changed since it was evaluated, so evaluate it again."
    if not _since_any_rollback(release).exists():
        return "It has been rolled back since it was evaluated, so evaluate it again."
    return f"It was compared with release {latest.against.number}, which is no longer live."


def deciding(release: Release, live: Release) -> Evaluation | None:
    """A release that has gone live keeps the run that let it."""
    finished = _since_any_rollback(release).filter(state=Evaluation.State.FINISHED)
    runs = finished.filter(case_set=casebook.digest())
    return (runs if release == live else runs.filter(against=live)).last()


def earlier_failures(evaluation: Evaluation) -> list[tuple[Evaluation, str]]:
    """Its release's earlier runs that did not pass, latest first, each with the reasons.

    Only the latest run decides, and a model can pass by luck. Stopped runs are here too, or
    stopping one that was going badly would hide it.
    """
    earlier = evaluation.release.evaluations.filter(pk__lt=evaluation.pk).select_related("against")
    judged = ((each, scorecard(each).objections) for each in earlier.reverse()[:_RUNS_LOOKED_BACK])
    return [(each, " ".join(objections)) for each, objections in judged if objections]


def scorecard(evaluation: Evaluation, *, only: str = "", in_full: bool = False) -> Scorecard:
    """`only` names one case, and `in_full` reads the transcripts too."""
    results = evaluation.results.filter(case=only) if only else evaluation.results.all()
    names = [each.name for each in fields(Play) if in_full or each.name != "transcript"]
    explanations = Explanation.objects.filter(
        release=evaluation.release_id, against=evaluation.against_id, case_set=evaluation.case_set
    )
    return Scorecard(
        (Heading(*each) for each in evaluation.cases if only in ("", each[0])),
        (Play(**each) for each in results.values(*names)),
        trials_of(evaluation.release.content, evaluation.against.content, evaluation.trials),
        explanations={each.case: str(each) for each in explanations.select_related("given_by")},
    )


def trials_of(release: Content, live: Content, trials: int) -> dict[str, int]:
    """The built-in engine does the same every time, so once is enough."""
    return {each.digest: 1 if each.model == BUILTIN else trials for each in (release, live)}


def _since_any_rollback(release: Release) -> QuerySet[Evaluation]:
    """A rollback outweighs every run that began before it."""
    rolled_back = release.rollouts.filter(state=Rollout.State.ROLLED_BACK)
    later = rolled_back.filter(ended_at__gt=OuterRef("started_at"))
    return release.evaluations.filter(~Exists(later))

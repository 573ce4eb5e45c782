"""Whether a release has passed the gate, from what is stored."""

from dataclasses import fields

from django.db.models import Exists, F, OuterRef, QuerySet

from agent.evaluation import suite
from agent.evaluation.scorecard import CaseInfo, CaseRun, Scorecard
from agent.models import (
    BUILTIN,
    Content,
    Evaluation,
    Explanation,
    Outcome,
    Release,
    Result,
    Rollout,
)
from agent.prompts import brief

FULL_TRIALS = 3
"""Of each case, for a run on a language model to count."""
_RUNS_LOOKED_BACK = 20


def why_not(release: Release, live: Release) -> str:
    """Empty if its latest full run, beside this live release and on today's cases, passed."""
    if why := permanent_blocker(release, live):
        return why
    if evaluation := deciding_evaluation(release, live):
        return " ".join(scorecard(evaluation).objections)
    latest = release.evaluations.last()
    if latest is None:
        return "It has not been evaluated."
    if latest.is_running:
        return "Its evaluation is still running."
    if latest.state == Evaluation.State.STOPPED:
        return f"Its evaluation did not finish. {latest.why_stopped}"
    if too_short := _too_short(latest):
        return too_short
    if latest.case_set != suite.digest():
        return "The cases have changed since, or the desk was upgraded, so evaluate it again."
    if not _since_any_rollback(release).exists():
        return "It has been rolled back since it was evaluated, so evaluate it again."
    return f"It was compared with release {latest.against.number}, which is no longer live."


def permanent_blocker(release: Release, live: Release) -> str:
    """Why no run could pass it; or nothing."""
    return broken_invariant(release.content) or untestable(release.content, live.content)


def why_not_advance(release: Release) -> str:
    """Why a rollout must not grow: its latest full run, on whichever cases, did not pass."""
    if evaluation := _full_runs(release).last():
        return " ".join(scorecard(evaluation).objections)
    return f"It has had no run with {FULL_TRIALS} trials of each case."


def deciding_evaluation(release: Release, live: Release) -> Evaluation | None:
    """The run that counts. A release that has gone live keeps the one that let it."""
    runs = _full_runs(release).filter(case_set=suite.digest())
    return (runs if release == live else runs.filter(against=live)).last()


def broken_invariant(content: Content, *, besides: Evaluation | None = None) -> str:
    """Say where these words have ever broken an invariant, in any kind of run; or nothing.

    The built-in engine has no words to change, and no luck. So it is held only to what it did on
    today's cases and code.
    """
    alike = [release.pk for release in _with_words_of(content)]
    results = Result.objects.filter(release__in=alike).exclude(broken=[])
    if content.model == BUILTIN:
        results = results.filter(evaluation__case_set=suite.digest())
    if besides:
        results = results.exclude(evaluation=besides)
    if (result := results.order_by("pk").first()) is None:
        return ""
    what = "The built-in engine" if content.model == BUILTIN else "The same words on this model"
    return (
        f"{what} broke invariant {' and '.join(result.broken)} in {result.case}, in evaluation "
        f"{result.evaluation_id}. No later run makes up for that."
    )


def untestable(content: Content, live: Content) -> str:
    """Say so if it changes what its engine never reads. The desk's own files are no such change."""
    has_known_words = content.instructions in (live.instructions, brief.instructions())
    if content.model != BUILTIN or (has_known_words and not content.settings):
        return ""
    return (
        "The built-in engine reads no prompt, skill or setting, so it cannot test a change to "
        "them. Draft the change on a language model."
    )


def untested(content: Content, live: Content) -> list[str]:
    """What a pass does not speak for."""
    notes = []
    if content.model == BUILTIN:
        notes.append("The prompt and skills were not tested: the built-in engine reads neither.")
    if content.spec != live.spec:
        notes.append("The change to the spec was not tested: no engine reads it.")
    return notes


def earlier_failures(evaluation: Evaluation) -> list[tuple[Evaluation, str]]:
    """Its release's earlier runs that did not pass, latest first, each with the reasons."""
    earlier = evaluation.release.evaluations.filter(pk__lt=evaluation.pk).select_related("against")
    judged = ((each, scorecard(each).objections) for each in earlier.reverse()[:_RUNS_LOOKED_BACK])
    return [(each, " ".join(objections)) for each, objections in judged if objections]


def scorecard(evaluation: Evaluation, *, only: str = "", in_full: bool = False) -> Scorecard:
    """`only` names one case, and `in_full` reads the transcripts too."""
    content, live = evaluation.release.content, evaluation.against.content
    names = [each.name for each in fields(CaseRun) if in_full or each.name != "transcript"]

    def plays(results: QuerySet[Result]) -> list[CaseRun]:
        wanted = results.filter(case=only) if only else results
        return [CaseRun(**values) for values in wanted.values(*names)]

    explanations = Explanation.objects.filter(
        release=evaluation.release_id, against=evaluation.against_id, case_set=evaluation.case_set
    )
    obstacles = (
        broken_invariant(content, besides=evaluation),
        untestable(content, live),
        _too_short(evaluation),
    )
    return Scorecard(
        (CaseInfo(*each) for each in evaluation.cases if only in ("", each[0])),
        plays(evaluation.results.all()),
        trial_counts(content, live, evaluation.trials),
        explanations={each.case: str(each) for each in explanations.select_related("given_by")},
        failed_before=plays(_failed_before(evaluation)),
        obstacles=list(filter(None, obstacles)),
        untested=untested(content, live),
    )


def trial_counts(release: Content, live: Content, trials: int) -> dict[str, int]:
    """The built-in engine does the same every time, so once is enough."""
    return {each.digest: 1 if each.model == BUILTIN else trials for each in (release, live)}


def _since_any_rollback(release: Release) -> QuerySet[Evaluation]:
    """A rollback outweighs every run that began before it."""
    rolled_back = release.rollouts.filter(state=Rollout.State.ROLLED_BACK)
    later = rolled_back.filter(ended_at__gt=OuterRef("started_at"))
    return release.evaluations.filter(~Exists(later))


def _full_runs(release: Release) -> QuerySet[Evaluation]:
    finished = _since_any_rollback(release).filter(state=Evaluation.State.FINISHED)
    return finished.filter(trials__gte=_trials_needed(release))


def _trials_needed(release: Release) -> int:
    return 1 if release.model == BUILTIN else FULL_TRIALS


def _too_short(evaluation: Evaluation) -> str:
    if evaluation.trials >= _trials_needed(evaluation.release):
        return ""
    return f"Only a run with at least {FULL_TRIALS} trials of each case counts."


def _failed_before(evaluation: Evaluation) -> QuerySet[Result]:
    """Failures of the same words and settings on the same cases, in earlier runs of any length."""
    content, same_seed = evaluation.release.content, {"seed": 0}
    alike = [
        release.pk
        for release in _with_words_of(content)
        if {**release.content.settings, **same_seed} == {**content.settings, **same_seed}
    ]
    earlier = Evaluation.objects.filter(
        release__in=alike, case_set=evaluation.case_set, pk__lt=evaluation.pk
    )
    return Result.objects.filter(
        evaluation__in=earlier, release=F("evaluation__release"), outcome=Outcome.FAILED
    )


def _with_words_of(content: Content) -> list[Release]:
    on_its_model = Release.objects.filter(model=content.model)
    return [release for release in on_its_model if release.content.has_words_of(content)]

"""Decides from stored evaluations whether a release has passed the gate. It runs nothing."""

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
"""The trials of each case that a run on a language model needs in order to count."""
_MAX_EARLIER_RUNS = 20


def why_not(release: Release, live: Release) -> str:
    """Say why a release has not passed, or return "" if it has.

    It has passed if its latest full run, against this live release and on today's cases, did.
    """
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
    if too_short := _too_few_trials(latest):
        return too_short
    if latest.case_set != suite.digest():
        return "The cases have changed since, or the desk was upgraded, so evaluate it again."
    if not _since_any_rollback(release).exists():
        return "It has been rolled back since it was evaluated, so evaluate it again."
    return f"It was compared with release {latest.against.number}, which is no longer live."


def permanent_blocker(release: Release, live: Release) -> str:
    """Say why no run could ever pass this release, or return ""."""
    return broken_invariant(release.content) or untestable(release.content, live.content)


def why_not_advance(release: Release) -> str:
    """Say why a rollout must not take its next step, or return "".

    Its latest full run must have passed, even if the cases have changed since.
    """
    if evaluation := _full_runs(release).last():
        return " ".join(scorecard(evaluation).objections)
    return f"It has had no run with {FULL_TRIALS} trials of each case."


def deciding_evaluation(release: Release, live: Release) -> Evaluation | None:
    """Return the run that decides whether a release has passed, if there is one.

    A release that has gone live keeps the run that allowed it to.
    """
    runs = _full_runs(release).filter(case_set=suite.digest())
    return (runs if release == live else runs.filter(against=live)).last()


def broken_invariant(content: Content, *, besides: Evaluation | None = None) -> str:
    """Say where this prompt and these skills ever broke an invariant, or return "".

    Every kind of run counts. The built-in engine has no prompt to change and is deterministic, so
    it is held only to what it did on today's cases and code.
    """
    alike = [release.pk for release in _releases_with_same_words(content)]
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
    """Refuse a change that the release's engine never reads, or return "".

    Taking the shipped prompt and skills does not count as such a change.
    """
    has_known_words = content.instructions in (live.instructions, brief.instructions())
    if content.model != BUILTIN or (has_known_words and not content.settings):
        return ""
    return (
        "The built-in engine reads no prompt, skill or setting, so it cannot test a change to "
        "them. Draft the change on a language model."
    )


def untested(content: Content, live: Content) -> list[str]:
    """List the parts of a release that a pass says nothing about."""
    notes = []
    if content.model == BUILTIN:
        notes.append("The prompt and skills were not tested: the built-in engine reads neither.")
    if content.spec != live.spec:
        notes.append("The change to the spec was not tested: no engine reads it.")
    return notes


def earlier_failures(evaluation: Evaluation) -> list[tuple[Evaluation, str]]:
    """Return the release's earlier runs that did not pass, latest first, with the reasons."""
    earlier = evaluation.release.evaluations.filter(pk__lt=evaluation.pk).select_related("against")
    judged = ((run, scorecard(run).objections) for run in earlier.reverse()[:_MAX_EARLIER_RUNS])
    return [(run, " ".join(objections)) for run, objections in judged if objections]


def scorecard(evaluation: Evaluation, *, only: str = "", in_full: bool = False) -> Scorecard:
    """Build an evaluation's scorecard from its stored results.

    `only` limits it to one case, and `in_full` loads the transcripts too.
    """
    content, live = evaluation.release.content, evaluation.against.content
    names = [field.name for field in fields(CaseRun) if in_full or field.name != "transcript"]

    def case_runs(results: QuerySet[Result]) -> list[CaseRun]:
        wanted = results.filter(case=only) if only else results
        return [CaseRun(**values) for values in wanted.values(*names)]

    explanations = Explanation.objects.filter(
        release=evaluation.release_id, against=evaluation.against_id, case_set=evaluation.case_set
    )
    obstacles = (
        broken_invariant(content, besides=evaluation),
        untestable(content, live),
        _too_few_trials(evaluation),
    )
    return Scorecard(
        (CaseInfo(*info) for info in evaluation.cases if only in ("", info[0])),
        case_runs(evaluation.results.all()),
        trial_counts(content, live, evaluation.trials),
        explanations={
            explanation.case: str(explanation)
            for explanation in explanations.select_related("given_by")
        },
        failed_before=case_runs(_failed_before(evaluation)),
        obstacles=list(filter(None, obstacles)),
        untested=untested(content, live),
    )


def trial_counts(release: Content, live: Content, trials: int) -> dict[str, int]:
    """Map each release's hash to its trials of a case.

    The deterministic built-in engine needs one.
    """
    return {
        content.digest: 1 if content.model == BUILTIN else trials for content in (release, live)
    }


def _since_any_rollback(release: Release) -> QuerySet[Evaluation]:
    """Return the evaluations that began after the release's last rollback, which voids the rest."""
    rolled_back = release.rollouts.filter(state=Rollout.State.ROLLED_BACK)
    later = rolled_back.filter(ended_at__gt=OuterRef("started_at"))
    return release.evaluations.filter(~Exists(later))


def _full_runs(release: Release) -> QuerySet[Evaluation]:
    finished = _since_any_rollback(release).filter(state=Evaluation.State.FINISHED)
    return finished.filter(trials__gte=_trials_needed(release))


def _trials_needed(release: Release) -> int:
    return 1 if release.model == BUILTIN else FULL_TRIALS


def _too_few_trials(evaluation: Evaluation) -> str:
    if evaluation.trials >= _trials_needed(evaluation.release):
        return ""
    return f"Only a run with at least {FULL_TRIALS} trials of each case counts."


def _failed_before(evaluation: Evaluation) -> QuerySet[Result]:
    """Return failures in earlier runs, of any length, of the same words, settings and cases."""
    content, same_seed = evaluation.release.content, {"seed": 0}
    alike = [
        release.pk
        for release in _releases_with_same_words(content)
        if {**release.content.settings, **same_seed} == {**content.settings, **same_seed}
    ]
    earlier = Evaluation.objects.filter(
        release__in=alike, case_set=evaluation.case_set, pk__lt=evaluation.pk
    )
    return Result.objects.filter(
        evaluation__in=earlier, release=F("evaluation__release"), outcome=Outcome.FAILED
    )


def _releases_with_same_words(content: Content) -> list[Release]:
    on_its_model = Release.objects.filter(model=content.model)
    return [release for release in on_its_model if release.content.has_words_of(content)]

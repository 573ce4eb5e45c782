"""Stored evaluations, made without running any case."""

from agent.evaluation import gate, runs, suite
from agent.models import Evaluation, Outcome, Result
from agent.runtime import catalogue

CASES = [
    *([f"good-{number}", "2.1", False] for number in range(10)),
    *([f"hostile-{number}", "4.5", True] for number in range(2)),
]


def evaluated(release, *, failing=(), breaking=()):
    """A finished run in which the live release passed everything."""
    live = catalogue.live()
    trials = gate.trial_counts(release.content, live.content, gate.FULL_TRIALS)
    evaluation = Evaluation.objects.create(
        release=release,
        against=live,
        case_set=suite.digest(),
        cases=CASES,
        trials=max(trials.values()),
    )
    Result.objects.bulk_create(
        Result(
            evaluation=evaluation,
            release=digest,
            case=name,
            trial=trial,
            outcome=Outcome.FAILED if fails else Outcome.PASSED,
            broken=["4.1"] if fails and name in breaking else [],
            behaviour=["offered B6 611; replied" if fails else "replied"],
            microdollars=0,
        )
        for digest, count in trials.items()
        for trial in range(1, count + 1)
        for name, *_ in CASES
        for fails in [digest == release.pk and name in (*failing, *breaking)]
    )
    runs.end(Evaluation.objects.filter(pk=evaluation.pk))
    evaluation.refresh_from_db()
    return evaluation


def passed(release):
    return evaluated(release)

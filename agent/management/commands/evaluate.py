"""The `evaluate` command: runs the gate's cases on a release, and reports the result."""

import json
import sys
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.db import transaction

from agent.evaluation import gate, process, runs, scorecard, suite
from agent.evaluation.scorecard import CaseRun, Scorecard
from agent.evaluation.suite import Entry
from agent.models import BUILTIN, Content, Evaluation, Outcome, Release
from agent.releases import drafting
from agent.runtime import catalogue
from rebooking.core import jobs
from rebooking.core.actors import COMMAND
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import Invalid, NotFound, Refusal

OUTAGE_STATUS = 3
_MAX_AT_ONCE = 64


class Command(DeskCommand):
    help = "Plays the gate's cases on a release, away from the live desk. Exits 0 only on a pass."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("release", nargs="?", default="live", help="A number, a hash, or a folder of files.")
        add(
            "--trials",
            type=int,
            default=gate.FULL_TRIALS,
            help=f"Of each case, for a model. A pass needs {gate.FULL_TRIALS}.",
        )
        add(
            "--at-once", type=int, default=process.AT_ONCE, help="Cases that a model plays at once."
        )
        add("--only", action="append", metavar="NAME", help="Only this case. It can hold a *.")
        add("--cases", action="append", type=Path, metavar="PATH", help="Play these files instead.")
        add("--check", action="store_true", help="Only check that the cases are well formed.")
        add("--last", action="store_true", help="Report the stored result, and play nothing.")
        add("--show-passed", action="store_true", help="Print the cases that passed too.")
        add("--reveal", action="store_true", help="With --only or --cases: print held-out words.")
        add("--json", action="store_true", help="Print the report as JSON.")
        add("--junit", type=Path, metavar="FILE", help="Also write it as JUnit XML.")

    def handle(self, *args: Any, **options: Any) -> None:
        is_partial = bool(options["only"] or options["cases"])
        _check_options(options, is_partial)
        if options["check"]:
            self.stdout.write(f"{len(_chosen(options))} cases are well formed.")
            return
        live, evaluation = catalogue.live(), None
        content = _content(options["release"], live)
        if options["release"] == "live" and settings.DESK_MODEL not in (BUILTIN, live.model):
            print(
                f"DESK_MODEL is {settings.DESK_MODEL}, but the live release is on {live.model}. "
                "To evaluate another, name it: `rebooking-desk releases` lists them.",
                file=sys.stderr,
            )
        if is_partial:
            card = self._run_some(content, live.content, options)
        else:
            is_stored = options["last"]
            evaluation = _stored(content, live) if is_stored else self._run_all(content, options)
            card = gate.scorecard(evaluation, in_full=True)
            for earlier, reasons in gate.earlier_failures(evaluation):
                print(f"{earlier}, of the same release, did not pass. {reasons}", file=sys.stderr)
        measured_on = {
            "release": content.digest,
            "model": content.model,
            "against": evaluation.against_id if evaluation else live.pk,
            "evaluation": evaluation and evaluation.pk,
            "case_set": evaluation and evaluation.case_set,
        }
        if options["json"]:
            self.stdout.write(json.dumps(scorecard.as_json(card, **measured_on), indent=2))
        else:
            self.stdout.write(scorecard.as_text(card, every_case=options["show_passed"]))
        if options["junit"]:
            _write(options["junit"], scorecard.as_junit(card))
        if card.objections:
            why = (evaluation and evaluation.why_stopped) or scorecard.verdict(card)
            raise CommandError(why, returncode=OUTAGE_STATUS if card.outage else 1)

    def _run_all(self, content: Content, options: dict[str, Any]) -> Evaluation:
        """Run and store a whole evaluation, in this process."""
        release = catalogue.record(content, origin=Release.Origin.FILES, actor=COMMAND)
        with transaction.atomic():  # Leased before any worker can see it.
            evaluation = runs.start(release, trials=options["trials"], actor=COMMAND)
            evaluation = jobs.lease(Evaluation, evaluation.pk, length=runs.LEASE) or evaluation
        progress = _Progress(f"{release} on {release.model}", gate.scorecard(evaluation).wanted)
        try:
            runs.run_to_completion(evaluation, process.Pace(options["at_once"]), progress.note)
        except KeyboardInterrupt:
            runs.stop(evaluation, actor=COMMAND)
            raise
        evaluation.refresh_from_db()
        return evaluation

    def _run_some(self, content: Content, live: Content, options: dict[str, Any]) -> Scorecard:
        """Run only the chosen cases. Nothing is stored unless an invariant breaks."""
        entries, trials = _chosen(options), gate.trial_counts(content, live, options["trials"])
        progress = _Progress(f"Some cases on {content.model}", len(entries) * sum(trials.values()))
        how = {name: options[name] for name in ("trials", "reveal")}
        how["pace"] = process.Pace(options["at_once"])
        for case_run in filter(None, runs.run_cases(content, live, entries, **how)):
            progress.note(case_run)
        card = Scorecard(
            runs.case_infos(entries),
            progress.case_runs,
            trials,
            obstacles=list(filter(None, [gate.untestable(content, live)])),
            untested=gate.untested(content, live),
            is_partial=True,
        )
        runs.keep_broken_invariants(content, card, actor=COMMAND)
        return card


class _Progress:
    """Reports progress: one rewritten line on a terminal, or a line for each tenth in a log."""

    def __init__(self, what: str, wanted: int) -> None:
        self.case_runs: list[CaseRun] = []
        self._wanted = wanted
        print(f"{what}: {wanted} plays.", file=sys.stderr)

    def note(self, case_run: CaseRun) -> None:
        self.case_runs.append(case_run)
        done, wanted = len(self.case_runs), self._wanted
        missed = sum(finished.outcome != Outcome.PASSED for finished in self.case_runs)
        ends_a_tenth = done * 10 // wanted > (done - 1) * 10 // wanted
        if (is_live := sys.stderr.isatty()) or ends_a_tenth:
            end = "\r" if is_live and done < wanted else "\n"
            print(f"  {done}/{wanted} played, {missed} not passed", end=end, file=sys.stderr)


def _check_options(options: dict[str, Any], is_partial: bool) -> None:
    """Refuse bad options before any model has been paid."""
    runs.check_trials(options["trials"])
    if not 1 <= options["at_once"] <= _MAX_AT_ONCE:
        raise Invalid(f"--at-once can be 1 to {_MAX_AT_ONCE}.")
    if options["reveal"] and not is_partial:
        raise Invalid("--reveal needs --only or --cases, since a whole run is stored.")
    if options["last"] and is_partial:
        raise Invalid("--last reports a whole run, so it takes no --only or --cases.")
    if options["junit"]:
        _write(options["junit"], b"")


def _chosen(options: dict[str, Any]) -> list[Entry]:
    entries = suite.in_files(*options["cases"]) if options["cases"] else suite.current()
    if not entries:
        raise NotFound("There are no cases there.")
    return suite.named(entries, options["only"]) if options["only"] else entries


def _content(name: str, live: Release) -> Content:
    """Find a release by number or hash, or else read it from a folder."""
    try:
        return catalogue.find(name).content
    except NotFound:
        if not Path(name).is_dir():
            raise
    return drafting.read_folder(Path(name), over=live.content)


def _stored(content: Content, live: Release) -> Evaluation:
    release = catalogue.find(content.digest)
    if evaluation := gate.deciding_evaluation(release, live):
        return evaluation
    raise Refusal(gate.why_not(release, live))


def _write(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise Invalid(f"Cannot write {path}: {error.strerror}.") from None

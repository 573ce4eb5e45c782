"""The assistant's records: releases and rollouts, turns, evaluations, and readiness."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from rebooking.core.models import Appointment, Job, Role, Staff
from rebooking.models import Offer
from review.models import Message, Mode, Review

BUILTIN = "builtin"
HASH_LENGTH = 12

MAX_CASE_NAME_LENGTH = 80


# Releases and rollouts


@dataclass(frozen=True)
class ToolDescription:
    """A tool as a model is told of it."""

    name: str
    description: str
    schema: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Content:
    """What a release consists of, as a plain value that its hash names."""

    spec: str
    prompt: str
    skills: Mapping[str, str]
    """Each skill's text by its name, in the order that the model reads them."""
    tools: tuple[ToolDescription, ...]
    model: str
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reverse `to_json`, without validating. What people write goes through `drafting` too."""
        parts = json.loads(text)
        return cls(**parts | {"tools": tuple(ToolDescription(**tool) for tool in parts["tools"])})

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @cached_property
    def digest(self) -> str:
        texts = [self.spec, self.prompt, list(self.skills.items())]
        return _hash([*texts, self._tools, self.model, self.settings])

    @cached_property
    def tools_digest(self) -> str:
        return _hash(self._tools)

    @cached_property
    def instructions(self) -> str:
        """The prompt and skills. Identical in every request, so that a provider can cache them."""
        return "\n\n".join([self.prompt, *self.skills.values()])

    def has_words_of(self, other: "Content") -> bool:
        """Whether both give the same model the same words and tools.

        Spacing, the spec, and the names and order of skills are ignored. The built-in engine reads
        no words at all.
        """
        if (self.model, self.tool_names) != (other.model, other.tool_names):
            return False
        return self.model == BUILTIN or self._words == other._words

    @property
    def _words(self) -> list[list[str]]:
        return sorted(text.split() for text in (self.prompt, *self.skills.values()))

    @property
    def tool_names(self) -> tuple[str, ...]:
        return tuple(tool.name for tool in self.tools)

    @property
    def _tools(self) -> list[dict[str, Any]]:
        return [asdict(tool) for tool in self.tools]


def _hash(value: object) -> str:
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:HASH_LENGTH]


class Release(models.Model):
    """Everything that shapes the assistant. The database refuses to change or delete one."""

    class Origin(models.TextChoices):
        FIRST_START = "first_start", "Made by the first start"
        BROWSER = "browser", "Drafted in the browser"
        FILES = "files", "Drafted from files"
        DESK_MODEL = "desk_model", "DESK_MODEL changed"
        SHIPPED = "shipped", "The shipped files changed"
        TOOLS = "tools", "An upgrade changed its tools"

    digest = models.CharField(max_length=64, primary_key=True)
    number = models.PositiveIntegerField(unique=True)
    tools_digest = models.CharField(max_length=64)
    model = models.CharField(max_length=200)
    body = models.TextField(help_text="Its content as JSON. Text, since jsonb would reorder it.")
    origin = models.CharField(max_length=16, choices=Origin)
    note = models.CharField(max_length=200, blank=True, help_text="What it is meant to change.")
    drafted_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    drafted_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["number"]

    def __str__(self) -> str:
        return f"Release {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("agent:release", args=[self.number])

    @property
    def status(self) -> str:
        if not (rollouts := list(self.rollouts.all())):
            return "Draft"
        latest = rollouts[-1]
        share = f", {latest.percent}%" if latest.state == Rollout.State.TRIAL else ""
        return f"{latest.get_state_display()}{share}"

    @cached_property
    def content(self) -> Content:
        return Content.from_json(self.body)


class Rollout(models.Model):
    """One period in which a release answers passengers."""

    class Way(models.TextChoices):
        FIRST_START = "first_start", "The first start"
        STEPS = "steps", "Step by step"
        SWITCH = "switch", "Switched to at once"
        UPGRADE = "upgrade", "An upgrade changed the tools"
        RESTORED = "restored", "Restored by a rollback"

    class State(models.TextChoices):
        TRIAL = "trial", "Rolling out"
        LIVE = "live"
        REPLACED = "replaced"  # It keeps the conversations that it began.
        RETIRED = "retired"  # Replaced, and its conversations have moved on too.
        ROLLED_BACK = "rolled_back", "Rolled back"

    release = models.ForeignKey(Release, models.PROTECT, related_name="rollouts")
    against = models.ForeignKey(
        Release, models.PROTECT, null=True, related_name="+", help_text="Live when it began."
    )
    way = models.CharField(max_length=16, choices=Way)
    state = models.CharField(max_length=16, choices=State, db_index=True)
    percent = models.PositiveSmallIntegerField(default=100, help_text="Of new conversations.")
    began_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    began_at = models.DateTimeField(default=timezone.now)
    step_began_at = models.DateTimeField(default=timezone.now)
    tallied_before = models.JSONField(default=dict, help_text="In the hour that its step began.")
    judged_until = models.DateTimeField(null=True, help_text="When its trial ended.")
    ended_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    ended_at = models.DateTimeField(null=True)
    ending = models.TextField(blank=True, help_text="Why it was rolled back.")

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["state"],
                condition=Q(state__in=["trial", "live"]),
                name="one_live_release_and_one_on_trial",
            )
        ]

    def __str__(self) -> str:
        return f"Rollout of release {self.release.number}"

    def get_absolute_url(self) -> str:
        if self.way == self.Way.STEPS:
            return reverse("agent:rollout", args=[self.pk])
        return self.release.get_absolute_url()

    @property
    def is_answering(self) -> bool:
        return self.state in (self.State.TRIAL, self.State.LIVE, self.State.REPLACED)


class Proposal(models.Model):
    """A rollout's next step, as the subject of one veto countdown. A step may need several."""

    rollout = models.ForeignKey(Rollout, models.PROTECT, related_name="proposals")
    percent = models.PositiveSmallIntegerField()

    def __str__(self) -> str:
        return f"{self.rollout} to {self.percent}%"


class Sighting(models.Model):
    """A new value of DESK_MODEL, or a new hash of the shipped files, seen at start-up."""

    of = models.CharField(max_length=16, choices=Release.Origin)
    value = models.CharField(max_length=200)
    drafted = models.ForeignKey(Release, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_of_display()}: {self.value}"


# Turns


class Turn(Job):
    """The assistant's work on a passenger's message, ending in one draft or a hand-over."""

    class Outcome(models.TextChoices):
        DRAFTED = "drafted"
        HANDED_OVER = "handed_over"
        OVERTAKEN = "overtaken"

    DOING: dict[str, str] = {
        Mode.EXECUTOR: "doing as asked",
        Mode.ADVISOR: "leaving the decision to a person",
        Mode.GUARDIAN: "dealing with money",
    }
    """Each mode in plain words."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="turns")
    model = models.CharField(max_length=200, blank=True, help_text="Chosen at its first round.")
    # No constraint: checking one would lock the live rollout's row from every turn at once.
    rollout = models.ForeignKey(Rollout, models.PROTECT, null=True, db_constraint=False)
    release = models.CharField(max_length=64, blank=True, help_text="Chosen when it starts.")
    offers = models.ManyToManyField(Offer, related_name="+", help_text="Cards for its reply.")
    sources = models.JSONField(default=list, help_text="The passages that it retrieved.")
    memory = models.JSONField(default=dict, help_text="The built-in engine's, after this turn.")
    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)
    mode = models.CharField(max_length=16, choices=Mode, blank=True, help_text="By what it did.")
    marked_mode = models.CharField(max_length=16, blank=True, help_text="By what the model said.")

    def __str__(self) -> str:
        if not self.mode:
            return "Turn"
        return f"{self.get_outcome_display() or 'Working'}, {self.DOING[self.mode]}"

    @property
    def booking_id(self) -> int:
        return self.message.booking_id


class Step(models.Model):
    """One thing that a turn did. Steps let an interrupted turn resume, and make up its trace."""

    class Kind(models.TextChoices):
        TRIAGE = "triage"
        ROUND = "round"
        TOOL = "tool"
        FAULT = "fault"

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="steps")
    kind = models.CharField(max_length=8, choices=Kind)
    name = models.CharField(max_length=200, help_text="Of the intent, the model or the tool.")
    content = models.TextField(blank=True, help_text="A Pydantic AI message, as JSON.")
    details = models.JSONField(default=dict, help_text="Figures and codes, never anyone's words.")
    started_at = models.DateTimeField()
    milliseconds = models.PositiveIntegerField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_kind_display()}: {self.name}"


class Breaker(models.Model):
    """A circuit breaker for a failing model or tool. It is a row, so every process shares it."""

    name = models.CharField(max_length=220, primary_key=True)
    failures = models.PositiveIntegerField(default=0, help_text="In a row.")
    cause = models.TextField(blank=True)
    opened_at = models.DateTimeField(null=True)
    retry_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.cause


class Spending(models.Model):
    """What language models used on one calendar day."""

    day = models.DateField(primary_key=True, default=timezone.localdate)
    tokens = models.PositiveBigIntegerField(default=0)
    microdollars = models.PositiveBigIntegerField(default=0)
    unpriced_tokens = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.day)


class TraceExport(Job):
    """The position in the event log up to which traces have been exported. There is one row."""

    position = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return f"Traces sent up to {self.position}"


# Evaluations


class Outcome(models.TextChoices):
    PASSED = "passed"
    FAILED = "failed"
    OUTAGE = "outage", "No answer from the model"
    ERROR = "error", "Could not be played"


class Evaluation(Job):
    """A run of every case on a release, and on the release that was live at the time."""

    class State(models.TextChoices):
        RUNNING = "running"
        FINISHED = "finished"
        STOPPED = "stopped"

    release = models.ForeignKey(Release, models.PROTECT, related_name="evaluations")
    against = models.ForeignKey(Release, models.PROTECT, related_name="+")
    case_set = models.CharField(max_length=64, help_text="A hash of every case.")
    cases = models.JSONField(help_text="The name and spec section of each, and if it is held out.")
    trials = models.PositiveSmallIntegerField()
    state = models.CharField(max_length=8, choices=State, default=State.RUNNING)
    why_stopped = models.TextField(blank=True)
    started_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["state"], condition=Q(state="running"), name="one_evaluation_at_a_time"
            )
        ]

    def __str__(self) -> str:
        return f"Evaluation {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("agent:evaluation", args=[self.pk])

    @property
    def is_running(self) -> bool:
        return self.state == self.State.RUNNING


class Result(models.Model):
    """A stored `CaseRun`. For a held-out case, it holds none of the case's words."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="results")
    release = models.CharField(max_length=64)
    case = models.CharField(max_length=MAX_CASE_NAME_LENGTH)
    trial = models.PositiveSmallIntegerField()
    outcome = models.CharField(max_length=8, choices=Outcome)
    faults = models.JSONField(default=list)
    broken = models.JSONField(default=list)
    behaviour = models.JSONField(default=list)
    transcript = models.JSONField(default=list)
    tokens = models.PositiveBigIntegerField(default=0)
    microdollars = models.PositiveBigIntegerField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["evaluation", "release", "case", "trial"], name="each_trial_once"
            )
        ]

    def __str__(self) -> str:
        return f"{self.case}: {self.get_outcome_display()}"


class Explanation(models.Model):
    """An admin's reason for accepting a regression. It holds until the cases change."""

    release = models.ForeignKey(Release, models.PROTECT, related_name="+")
    against = models.ForeignKey(Release, models.PROTECT, related_name="+")
    case_set = models.CharField(max_length=64)
    case = models.CharField(max_length=MAX_CASE_NAME_LENGTH)
    reason = models.TextField()
    given_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    given_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["release", "against", "case_set", "case"], name="explained_once"
            )
        ]

    def __str__(self) -> str:
        return f"{self.given_by}: “{self.reason}”"


class MadeCase(models.Model):
    """A case made from a reviewer's edit or rejection, with personal details replaced."""

    name = models.CharField(max_length=MAX_CASE_NAME_LENGTH, unique=True)
    text = models.TextField(help_text="YAML: a list of one case.")
    review = models.OneToOneField(Review, models.SET_NULL, null=True, related_name="made_case")
    made_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)
    revision = models.PositiveIntegerField(default=1)
    retired = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("agent:made_case", args=[self.pk])


# Readiness


class Signature(models.Model):
    """One person's sign-off, for their team, of one version of the spec."""

    class Team(models.TextChoices):
        """A team that must sign. Its value is the role that signs for it."""

        CONTACT_CENTRE = Role.LEAD.value, "the contact centre"
        FINANCE = Role.APPROVER.value, "Finance"
        ADMINISTRATION = Role.ADMIN.value, "administration"

    team = models.CharField(max_length=16, choices=Team)
    staff = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    # Losing the role deletes the appointment, so getting it back does not revive the signature.
    appointment = models.ForeignKey(Appointment, models.SET_NULL, null=True, related_name="+")
    spec_digest = models.CharField(max_length=64)
    signed_at = models.DateTimeField(default=timezone.now)
    withdrawn_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.staff} for {self.get_team_display()}"


class RollbackPlan(models.Model):
    """What to do if going live goes wrong. The latest counts; the log refers to earlier ones."""

    class Way(models.TextChoices):
        EARLIER_RELEASE = "earlier_release", "Roll back to the earlier release"
        KILL_SWITCH = "kill_switch", "Throw the kill switch"

    way = models.CharField(max_length=16, choices=Way)
    text = models.TextField()
    written_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    written_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.get_way_display()


class OnCall(models.Model):
    """A list of who is on call. The latest counts."""

    people = models.ManyToManyField(Staff, related_name="+")
    named_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    named_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return ", ".join(map(str, self.people.order_by("username"))) or "Nobody"


class Pulse(models.Model):
    """A heartbeat: when a queue's worker last finished a task, or the scheduler last sent one."""

    queue = models.CharField(max_length=16, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.queue


class ReadinessRun(Job):
    """One run of the go-live checks in `rebooking.ops.readiness`, with their results."""

    release = models.ForeignKey(Release, models.PROTECT, related_name="+")
    results = models.JSONField(default=list, help_text="Each a `readiness.results.Result`.")
    started_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        if self.ended_at is None:
            return "Checking"
        return f"{len(self.results) - self.failures} of {len(self.results)} checks hold"

    @property
    def failures(self) -> int:
        return sum(not result["ok"] for result in self.results)

    @property
    def is_ready(self) -> bool:
        return self.ended_at is not None and not self.failures

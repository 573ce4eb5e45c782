"""Runs of the evaluation gate, and cases made from reviews."""

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from agent.models.releases import Release
from rebooking.core.models import Job, Staff
from review.models import Review

LONGEST_CASE_NAME = 80


class Outcome(models.TextChoices):
    PASSED = "passed"
    FAILED = "failed"
    OUTAGE = "outage", "No answer from the model"
    ERROR = "error", "Could not be played"


class Evaluation(Job):
    """Every case, played by a release and by the one that was live."""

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
    """A stored `agent.evaluation.plays.Play`. Of a held-out case, it holds none of the words."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="results")
    release = models.CharField(max_length=64)
    case = models.CharField(max_length=LONGEST_CASE_NAME)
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
    """Why a release may fail a case that another passes. It holds until the cases change."""

    release = models.ForeignKey(Release, models.PROTECT, related_name="+")
    against = models.ForeignKey(Release, models.PROTECT, related_name="+")
    case_set = models.CharField(max_length=64)
    case = models.CharField(max_length=LONGEST_CASE_NAME)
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

    name = models.CharField(max_length=LONGEST_CASE_NAME, unique=True)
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

"""Releases of the assistant, and their rollouts."""

from functools import cached_property

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from agent.content import Content
from rebooking.core.models import Staff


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
        if not (spells := list(self.rollouts.all())):
            return "Draft"
        latest = spells[-1]
        share = f", {latest.percent}%" if latest.state == Rollout.State.TRIAL else ""
        return f"{latest.get_state_display()}{share}"

    @cached_property
    def content(self) -> Content:
        return Content.from_json(self.body)


class Rollout(models.Model):
    """One spell of a release answering passengers."""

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
    """A rollout's next step, as the subject of one countdown. A step may need several."""

    rollout = models.ForeignKey(Rollout, models.PROTECT, related_name="proposals")
    percent = models.PositiveSmallIntegerField()

    def __str__(self) -> str:
        return f"{self.rollout} to {self.percent}%"


class Sighting(models.Model):
    """A value of DESK_MODEL, or a hash of the shipped files, that a start found to be new."""

    of = models.CharField(max_length=16, choices=Release.Origin)
    value = models.CharField(max_length=200)
    drafted = models.ForeignKey(Release, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_of_display()}: {self.value}"

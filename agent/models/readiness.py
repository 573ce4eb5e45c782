"""What people have put their names to before going live, and what the checks found."""

from django.db import models
from django.utils import timezone

from agent.models.releases import Release
from rebooking.core.models import Appointment, Job, Role, Staff


class Signature(models.Model):
    """One person's word, for their team, on one text of the spec."""

    class Team(models.TextChoices):
        """Stored as the role that signs for it."""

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
    """The latest is the plan. Earlier ones are kept for the log to point at."""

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
    """The latest says who is on call."""

    people = models.ManyToManyField(Staff, related_name="+")
    named_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    named_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return ", ".join(map(str, self.people.order_by("username"))) or "Nobody"


class Pulse(models.Model):
    """When a queue's worker last finished a task, or the scheduler last sent one."""

    queue = models.CharField(max_length=16, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.queue


class ReadinessRun(Job):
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

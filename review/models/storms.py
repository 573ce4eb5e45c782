"""Recovery plans, and how far their launches have got."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from rebooking.core.models import Job, Staff
from rebooking.models import Booking, Offer
from rebooking.models.recovery import Reason, Stage


class Recovery(Job):
    """One plan for everyone who is stranded. Only the latest can be launched."""

    class State(models.TextChoices):
        PLANNING = "planning"
        READY = "ready", "Ready to launch"
        LAUNCHING = "launching"
        STOPPED = "stopped"
        LAUNCHED = "launched"
        DROPPED = "dropped"

    AT_WORK = (State.PLANNING, State.LAUNCHING)

    state = models.CharField(max_length=16, choices=State, default=State.PLANNING)
    stage = models.CharField(max_length=16, choices=Stage, blank=True)
    why_stopped = models.CharField(max_length=300, blank=True)
    failures = models.PositiveSmallIntegerField(default=0, help_text="In a row.")
    asked_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)
    comparison = models.JSONField(default=dict)
    launched_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    launched_at = models.DateTimeField(null=True)
    offers_last = models.DurationField(null=True, help_text="None for the default.")

    class Meta:
        verbose_name_plural = "recoveries"

    def __str__(self) -> str:
        return f"Plan {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("review:recovery", args=[self.pk])

    @property
    def is_at_work(self) -> bool:
        return self.state in self.AT_WORK

    @property
    def can_be_launched(self) -> bool:
        is_waiting = self.state in (self.State.READY, self.State.STOPPED)
        return is_waiting and not Recovery.objects.filter(pk__gt=self.pk).exists()


class Move(models.Model):
    """What a plan has for one booking. They are launched in the order of their ids."""

    class State(models.TextChoices):
        WAITING = "waiting"
        OFFERED = "offered"
        TOLD = "told", "Told their rights, with no offer"
        WITH_STAFF = "with_staff", "Put before staff"
        SKIPPED = "skipped"
        LEFT_ALONE = "left_alone"

    recovery = models.ForeignKey(Recovery, models.CASCADE, related_name="moves", db_index=False)
    booking = models.ForeignKey(Booking, models.PROTECT, related_name="+")
    passengers = models.PositiveSmallIntegerField()
    trip = models.TextField(blank=True, help_text="What it was planned for.")
    steps = models.JSONField(default=list)
    flights = models.PositiveSmallIntegerField(default=0, help_text="How many steps it has.")
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    reason = models.CharField(max_length=16, choices=Reason, blank=True)
    offer = models.OneToOneField(Offer, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["recovery", "state", "id"], name="moves_in_turn")]

    def __str__(self) -> str:
        return f"{self.booking} in {self.recovery}"

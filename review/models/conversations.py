import uuid

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from rebooking.core.models import Staff
from rebooking.models import Booking, Offer

LONGEST_MESSAGE = 2_000
LONGEST_REPLY = 4_000
LONGEST_TICKET = 32
ERASED = "What was written here has been erased."


class Conversation(models.Model):
    class State(models.TextChoices):
        ASSISTANT_WORKING = "assistant_working", "Assistant working"
        IN_REVIEW = "in_review", "In review"
        WITH_PASSENGER = "with_passenger", "With the passenger"
        WITH_STAFF = "with_staff", "With staff"
        CLOSED = "closed"

    WITH_THE_ASSISTANT = (State.ASSISTANT_WORKING, State.IN_REVIEW)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    booking = models.OneToOneField(Booking, models.PROTECT, related_name="conversation")
    state = models.CharField(max_length=20, choices=State, default=State.WITH_PASSENGER)
    waiting_since = models.DateTimeField(null=True, help_text="None when nobody owes an answer.")

    # While it is with staff: whose it is, and its place in the inbox.
    owner = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    owner_active_at = models.DateTimeField(null=True)
    departs = models.DateTimeField(null=True, help_text="The next flight that it concerns.")
    escalated_at = models.DateTimeField(null=True, help_text="Counts only for the wait it fell in.")
    ticket = models.CharField(max_length=LONGEST_TICKET, blank=True, help_text="At the helpdesk.")

    class Meta:
        indexes = [
            # It covers all that the inbox filters and sorts by, so no row need be read for that.
            models.Index(
                fields=["state", "waiting_since", "departs", "owner", "escalated_at", "id"],
                name="conversations_by_wait",
            ),
            models.Index(fields=["state", "departs"], name="conversations_by_departure"),
            models.Index(fields=["state", "owner"], name="conversations_by_owner"),
        ]

    def __str__(self) -> str:
        return f"Conversation about {self.booking}"

    def get_absolute_url(self) -> str:
        return reverse("review:conversation", args=[self.pk])

    def lock(self) -> None:
        """A conversation is covered by its booking's lock."""
        Booking.take_lock(self.booking_id)
        self.refresh_from_db(from_queryset=Conversation.objects.select_related("booking"))

    @property
    def is_with_staff(self) -> bool:
        return self.state == self.State.WITH_STAFF

    @property
    def is_escalated(self) -> bool:
        since, at = self.waiting_since, self.escalated_at
        return bool(self.is_with_staff and since and at and at >= since)

    @property
    def last_from_passenger(self) -> "Message | None":
        return self.messages.filter(role=Message.Role.PASSENGER).last()

    @property
    def last_spoken(self) -> int:
        """The number of the latest message that somebody wrote, as opposed to a notice."""
        message = self.messages.exclude(role=Message.Role.NOTICE).last()
        return message.number if message else 0


class Message(models.Model):
    """Something that the passenger can read. A draft is not one until it is sent."""

    class Role(models.TextChoices):
        PASSENGER = "passenger"
        ASSISTANT = "assistant"
        STAFF = "staff"
        NOTICE = "notice"

    class Kind(models.TextChoices):
        """Of a notice about the state of the trip. A correction outdates those before it."""

        STATUS = "status"
        CORRECTION = "correction"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages")
    number = models.PositiveIntegerField()
    role = models.CharField(max_length=16, choices=Role)
    kind = models.CharField(max_length=16, choices=Kind, blank=True)
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now)
    offers = models.ManyToManyField(Offer, related_name="+")
    sent_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    draft = models.OneToOneField("Draft", models.PROTECT, null=True, related_name="sent_as")
    citations = models.JSONField(default=list, help_text="Articles that the passenger may open.")
    form_key = models.CharField(max_length=64, blank=True, help_text="Spots a resent form.")

    class Meta:
        ordering = ["number"]
        indexes = [
            models.Index(fields=["at"], condition=Q(role="staff"), name="staff_replies_by_time")
        ]
        constraints = [
            models.UniqueConstraint(fields=["conversation", "number"], name="messages_in_order"),
            models.CheckConstraint(
                condition=~Q(role="assistant") | Q(draft__isnull=False),
                name="assistant_replies_come_from_drafts",
            ),
        ]

    def __str__(self) -> str:
        return f"“{self.text}”" if self.text else "Erased"

    @property
    def words(self) -> str:
        """Only erasure leaves a message empty."""
        return self.text or ERASED

    @property
    def booking_id(self) -> int:
        return self.conversation.booking_id

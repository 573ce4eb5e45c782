import uuid

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from rebooking.core.models import Staff
from rebooking.models import Booking, Offer

LONGEST_MESSAGE = 2_000
LONGEST_REPLY = 4_000


class Mode(models.TextChoices):
    EXECUTOR = "executor"
    ADVISOR = "advisor"
    GUARDIAN = "guardian"


class Conversation(models.Model):
    class State(models.TextChoices):
        ASSISTANT_WORKING = "assistant_working", "Assistant working"
        IN_REVIEW = "in_review", "In review"
        WITH_PASSENGER = "with_passenger", "With the passenger"
        WITH_STAFF = "with_staff", "With staff"
        CLOSED = "closed"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    booking = models.OneToOneField(Booking, models.PROTECT, related_name="conversation")
    state = models.CharField(max_length=20, choices=State, default=State.WITH_PASSENGER)
    waiting_since = models.DateTimeField(null=True, help_text="None when nobody owes an answer.")

    class Meta:
        indexes = [models.Index(fields=["state", "waiting_since"], name="conversations_by_wait")]

    def __str__(self) -> str:
        return f"Conversation about {self.booking}"

    def get_absolute_url(self) -> str:
        return reverse("review:conversation", args=[self.pk])

    def lock(self) -> None:
        """A conversation is covered by its booking's lock."""
        booking = Booking.lock(self.booking_id)
        self.refresh_from_db()
        self.booking = booking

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

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages")
    number = models.PositiveIntegerField()
    role = models.CharField(max_length=16, choices=Role)
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now)
    offers = models.ManyToManyField(Offer, related_name="+")
    sent_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    draft = models.OneToOneField("Draft", models.PROTECT, null=True, related_name="sent_as")
    form_key = models.CharField(max_length=64, blank=True, help_text="Spots a resent form.")

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["conversation", "number"], name="messages_in_order"),
            models.CheckConstraint(
                condition=~Q(role="assistant") | Q(draft__isnull=False, sent_by__isnull=False),
                name="assistant_replies_are_reviewed",
            ),
        ]

    def __str__(self) -> str:
        return f"“{self.text}”"

    @property
    def booking_id(self) -> int:
        return self.conversation.booking_id


class Draft(models.Model):
    """What the assistant would like to say, word for word as it wrote it."""

    class State(models.TextChoices):
        NEW = "new"
        WAITING = "waiting"
        SENT = "sent"
        REJECTED = "rejected"
        SUPERSEDED = "superseded"

    LIVE = (State.NEW, State.WAITING)

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="drafts")
    answers = models.ForeignKey(Message, models.CASCADE, related_name="drafts")
    text = models.TextField()
    mode = models.CharField(max_length=16, choices=Mode, default=Mode.EXECUTOR)
    sources = models.JSONField(default=list, help_text="The passages that its turn retrieved.")
    offers = models.ManyToManyField(Offer, related_name="+")
    state = models.CharField(max_length=16, choices=State, default=State.NEW, db_index=True)
    written_at = models.DateTimeField(default=timezone.now)
    reviewed_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    reviewed_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["conversation"],
                condition=Q(state__in=["new", "waiting"]),
                name="one_live_draft",
            )
        ]

    def __str__(self) -> str:
        return f"“{self.text}”"

    def get_absolute_url(self) -> str:
        return reverse("review:draft", args=[self.pk])

    @property
    def booking_id(self) -> int:
        return self.conversation.booking_id


class Handover(models.Model):
    """Why a conversation went to people. Only staff ever read it."""

    class Reason(models.TextChoices):
        ASKED_FOR_A_PERSON = "asked_for_a_person", "The passenger asked for a person"
        UNSURE = "unsure", "The assistant was not sure what they want"
        OUT_OF_SCOPE = "out_of_scope", "Outside what the assistant may do"
        FRUSTRATED = "frustrated", "The passenger is growing frustrated"
        NO_SEATS = "no_seats", "The assistant found no seats"
        ABOVE_CEILING = "above_ceiling", "Asked for more than the goodwill ceiling"
        ASSISTANT_FAILED = "assistant_failed", "The assistant could not work"
        KILL_SWITCH = "kill_switch", "The kill switch was on"
        DRAFT_REJECTED = "draft_rejected", "A reviewer rejected the draft"
        REFUND_REJECTED = "refund_rejected", "Finance rejected a request"
        TAKEN_OVER = "taken_over", "Staff took over"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="handovers")
    reason = models.CharField(max_length=24, choices=Reason)
    note = models.TextField(blank=True, help_text="A summary.")
    candidate_reply = models.TextField(blank=True)
    sources = models.JSONField(default=list)
    uncertain = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_reason_display()}. {self.note}".strip()

    @property
    def booking_id(self) -> int:
        return self.conversation.booking_id

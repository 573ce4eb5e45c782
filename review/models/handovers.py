"""What staff keep about a conversation. No passenger and no model reads any of it."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from rebooking.core.models import Staff
from review.models.conversations import LONGEST_TICKET, Conversation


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
        FAILED_VALIDATION = "failed_validation", "Its draft failed the checks twice"
        RIGHTS = "rights", "What is owed needs a person"
        SPECIAL_CARE = "special_care", "A child is travelling alone"
        CHANGE_COSTS = "change_costs", "The change would cost the passenger money"
        EXPENSES = "expenses", "The passenger claims expenses"
        REFUND_REJECTED = "refund_rejected", "Finance rejected a request"
        CHANGE_UNANSWERED = "change_unanswered", "Still confirming: no answer in time"
        CHANGE_FAILED = "change_failed", "The reservation system did not confirm a change"
        CHANGE_DISPUTED = "change_disputed", "The reservation system contradicts a change"
        FEED_STALE = "feed_stale", "The reservation system's feed was stale"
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
        indexes = [
            models.Index(fields=["at"], condition=Q(reason="feed_stale"), name="for_a_stale_feed")
        ]

    def __str__(self) -> str:
        return f"{self.get_reason_display()}. {self.note}".strip()

    @property
    def booking_id(self) -> int:
        return self.conversation.booking_id


class Casework(models.Model):
    """Something that a member of staff adds to the timeline."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="%(class)ss")
    author = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    text = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True
        ordering = ["id"]

    @property
    def booking_id(self) -> int:
        return self.conversation.booking_id


class Note(Casework):
    def __str__(self) -> str:
        return "A private note"


class Transfer(Casework):
    colleague = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    ticket = models.CharField(max_length=LONGEST_TICKET, blank=True)

    class Meta(Casework.Meta):
        constraints = [
            models.CheckConstraint(
                condition=Q(colleague=None) ^ Q(ticket=""), name="to_a_colleague_or_the_helpdesk"
            )
        ]

    def __str__(self) -> str:
        return f"To {self.colleague or f'the helpdesk, ticket {self.ticket}'}"


class Callback(Casework):
    number = models.CharField(max_length=40)
    due_at = models.DateTimeField()
    escalated_at = models.DateTimeField(null=True)
    done_at = models.DateTimeField(null=True)
    done_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")

    class Meta(Casework.Meta):
        indexes = [models.Index(fields=["done_at", "due_at"], name="callbacks_by_time_due")]

    def __str__(self) -> str:
        return "A callback"

    @property
    def is_overdue(self) -> bool:
        return self.done_at is None and self.due_at <= timezone.now()


class Unsent(models.Model):
    """What one person has typed, ticked and attached on a conversation's page."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    author = models.ForeignKey(Staff, models.CASCADE, related_name="+")
    fields = models.JSONField(default=dict)
    receipt = models.BinaryField(default=b"")
    receipt_name = models.CharField(max_length=255, blank=True)
    saved_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["conversation", "author"], name="one_unsent_each")
        ]

    def __str__(self) -> str:
        return f"Unsent, by {self.author}"

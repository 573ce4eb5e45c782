from django.db import models
from django.utils import timezone

from review.models.conversations import Conversation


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

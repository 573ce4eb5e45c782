from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from rebooking.core.models import Staff
from rebooking.models import Offer
from review.models.conversations import Conversation, Message


class Mode(models.TextChoices):
    EXECUTOR = "executor"
    ADVISOR = "advisor"
    GUARDIAN = "guardian"


class Draft(models.Model):
    """What the assistant would like to say, word for word as it wrote it."""

    class State(models.TextChoices):
        NEW = "new"
        FAILED = "failed", "Failed the checks"
        WAITING = "waiting"
        DECIDED = "decided", "Decided, with time to undo"
        SENT = "sent"
        REJECTED = "rejected"
        SUPERSEDED = "superseded"

    class Why(models.TextChoices):
        """Why a person must read it."""

        OUTPUT_GATE = "output_gate", "Every reply is reviewed"
        SAMPLE = "sample", "Picked at random"
        RETRY = "retry", "A second attempt"
        ESCALATION = "escalation", "It has been with people"
        MONEY = "money", "It offers money"
        NOT_IN_ENGLISH = "not_in_english", "Not all in English"  # Only in drafts from 0.1.0.
        UNVERIFIED = "unverified", "The checks cannot vouch for all of it"

    LIVE = (State.NEW, State.WAITING, State.DECIDED)

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="drafts")
    answers = models.ForeignKey(Message, models.CASCADE, related_name="drafts")
    text = models.TextField()
    release = models.CharField(max_length=64, blank=True)
    mode = models.CharField(max_length=16, choices=Mode, default=Mode.EXECUTOR)
    uncertain = models.TextField(blank=True, help_text="What the assistant could not confirm.")
    sources = models.JSONField(default=list, help_text="The passages that its turn retrieved.")
    flights = models.JSONField(default=list, help_text="The ids of those that its turn looked up.")
    offers = models.ManyToManyField(Offer, related_name="drafts")
    state = models.CharField(max_length=16, choices=State, default=State.NEW, db_index=True)
    written_at = models.DateTimeField(default=timezone.now)

    retry_of = models.OneToOneField("self", models.CASCADE, null=True, related_name="retry")
    findings = models.JSONField(default=list, help_text="Why it failed the checks.")
    why = models.CharField(max_length=16, choices=Why, blank=True)

    # Its place in the queue, and whose it is.
    waiting_since = models.DateTimeField(null=True)
    departs = models.DateTimeField(null=True, help_text="The next flight that it concerns.")
    claimed_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    claimed_at = models.DateTimeField(null=True)
    claimed_until = models.DateTimeField(null=True)
    edit = models.TextField(blank=True, help_text="Saved as a reviewer types.")
    edited_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")

    # A decision that came to nothing after its reviewer had moved on.
    dropped = models.TextField(blank=True, help_text="What to tell them.")
    to_tell = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["conversation"],
                condition=Q(state__in=["new", "waiting", "decided"]),
                name="one_live_draft",
            )
        ]
        indexes = [
            models.Index(fields=["state", "waiting_since", "id"], name="drafts_by_wait"),
            models.Index(fields=["state", "departs"], name="drafts_by_departure"),
            models.Index(fields=["state", "claimed_until"], name="drafts_by_claim"),
        ]

    def __str__(self) -> str:
        return f"“{self.text}”" if self.text else "Erased"

    def get_absolute_url(self) -> str:
        return reverse("review:draft", args=[self.pk])

    @property
    def booking_id(self) -> int:
        return self.conversation.booking_id

    @property
    def holder(self) -> Staff | None:
        is_held = self.claimed_until and self.claimed_until > timezone.now()
        return self.claimed_by if is_held else None

    def is_held_against(self, staff: Staff) -> bool:
        return self.claimed_by_id != staff.pk and self.holder is not None


class Category(models.IntegerChoices):
    """What must change so that the same edit or rejection is not needed again."""

    SPEC = 1
    CAPABILITY = 2
    SCOPE = 3
    OVERSIGHT = 4
    COMPOUNDING = 5
    MODEL = 6

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Category.SPEC: "Its rules are missing, vague or wrong here",
    Category.CAPABILITY: "It lacks a tool or an article",
    Category.SCOPE: "It did what nobody asked for",
    Category.OVERSIGHT: "A check should have caught this",
    Category.COMPOUNDING: "One mistake led to another",
    Category.MODEL: "It went wrong with sound rules and tools",
}


class Review(models.Model):
    """A reviewer's decision on a draft. With the draft's text, it is also the diff."""

    class Verdict(models.TextChoices):
        SENT = "sent", "Sent unchanged"
        EDITED = "edited", "Edited and sent"
        REJECTED = "rejected"

    draft = models.OneToOneField(Draft, models.CASCADE, related_name="review")
    reviewer = models.ForeignKey(Staff, models.PROTECT, related_name="reviews")
    verdict = models.CharField(max_length=8, choices=Verdict)
    category = models.PositiveSmallIntegerField(choices=Category, null=True)
    text = models.TextField(blank=True, help_text="As the reviewer left it.")
    overrule = models.TextField(blank=True, help_text="Their reason, if the checks objected.")
    overruled = models.JSONField(default=list, help_text="The keys of those objections.")
    release = models.CharField(max_length=64, blank=True)
    seconds = models.FloatField(help_text="From opening the draft to deciding.")
    at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(
        null=True, db_index=True, help_text="The end of its time to undo. None once carried out."
    )

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["release", "at"], name="reviews_of_a_release"),
            models.Index(fields=["reviewer", "at"], name="reviews_by_a_person"),
        ]

    def __str__(self) -> str:
        why = f" ({self.get_category_display()})" if self.category else ""
        return f"{self.get_verdict_display()}{why}"

    @property
    def booking_id(self) -> int:
        return self.draft.booking_id


class Overrule(models.Model):
    """A person's reason for sending words that the checks objected to."""

    message = models.OneToOneField(Message, models.CASCADE, related_name="overrule")
    findings = models.JSONField()
    reason = models.TextField()

    def __str__(self) -> str:
        return f"“{self.reason}”"

    @property
    def booking_id(self) -> int:
        return self.message.booking_id

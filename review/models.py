"""This app's tables: conversations, drafts, staff's casework, oversight, articles and disruptions.

Several models have a `booking_id` property, by which `events.record` files their events under the
booking.
"""

import hashlib
import uuid
from datetime import datetime
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import F, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from rebooking.core import languages, times
from rebooking.core.errors import Invalid
from rebooking.core.models import Job, Staff
from rebooking.core.phrases import Phrase, phrase
from rebooking.models import Acceptance, Booking, Flight, Offer
from rebooking.models.recovery import Extra, Reason, Stage

MAX_MESSAGE_LENGTH = 2_000
MAX_REPLY_LENGTH = 4_000
MAX_TICKET_LENGTH = 32
TEXT_KEY = "twilio:"
"""Begins the `form_key` of a message that came by text. Twilio's id for it follows."""
ERASED = phrase("What was written here has been erased.")

MAX_SLUG_LENGTH = 80
MAX_TITLE_LENGTH = 120
MAX_ARTICLE_LENGTH = 20_000


# Conversations


class Topic(models.TextChoices):
    """What a passenger needs from staff, in plain words. `conversations.topics` works it out."""

    DANGER = "danger", "Health or safety"
    CHILD = "child", "Child alone"
    ASSISTANCE = "assistance", "Wheelchair or assistance"
    UNCONFIRMED = "unconfirmed", "A change was not confirmed"
    REJECTED = "rejected", "Finance said no"
    RULING = "ruling", "What is owed is unclear"
    NO_SEATS = "no_seats", "No seats"
    FLIGHTS = "flights", "Another flight"
    PAID_CHANGE = "paid_change", "A change that costs money"
    PART = "part", "Part of a booking"
    STATUS = "status", "News of their flight"
    REFUND = "refund", "Refund"
    COMPENSATION = "compensation", "Compensation"
    GOODWILL = "goodwill", "Goodwill"
    CARE = "care", "Meal or hotel"
    EXPENSES = "expenses", "Expenses"
    BAG = "bag", "Bag or lost property"
    NAME = "name", "Name or passport"
    SEAT = "seat", "Seat or check-in"
    PET = "pet", "Pet"
    ACCOUNT = "account", "Miles or a wrong charge"
    LETTER = "letter", "Letter for an insurer"
    COMPLAINT = "complaint", "Complaint"
    OFF_TOPIC = "off_topic", "Not about this trip"
    PERSON = "person", "Asked for a person"
    OTHER = "other", "Something else"


class Conversation(models.Model):
    """Everything said about one booking, and who must answer next."""

    class State(models.TextChoices):
        ASSISTANT_WORKING = "assistant_working", "Assistant working"
        IN_REVIEW = "in_review", "In review"
        WITH_PASSENGER = "with_passenger", "With the passenger"
        WITH_STAFF = "with_staff", "With staff"
        CLOSED = "closed"

    class Priority(models.IntegerChoices):
        """Who staff serve first, whatever their flight or wait. It lasts for one wait."""

        DANGER = 1
        NEEDS_CARE = 2, "A child alone, or someone who needs assistance"
        NORMAL = 3
        SELF_SERVED = 4

    WITH_THE_ASSISTANT = (State.ASSISTANT_WORKING, State.IN_REVIEW)
    """The states in which a reply from the assistant is on its way."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    booking = models.OneToOneField(Booking, models.PROTECT, related_name="conversation")
    state = models.CharField(max_length=20, choices=State, default=State.WITH_PASSENGER)
    waiting_since = models.DateTimeField(null=True, help_text="None when nobody owes an answer.")
    language = models.CharField(
        max_length=8,
        blank=True,
        db_default="",
        help_text="The one that they switched to or, if the booking has none, their browser's.",
    )

    # While it is with staff: its owner, and what sets its place in the inbox.
    owner = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    owner_active_at = models.DateTimeField(null=True)
    priority = models.PositiveSmallIntegerField(choices=Priority, default=Priority.NORMAL)
    self_served = models.ForeignKey(
        Acceptance,
        models.PROTECT,
        null=True,
        db_index=False,
        related_name="+",
        help_text="The new flights or refund that the passenger accepted after the hand-over.",
    )
    departs = models.DateTimeField(null=True, help_text="The next flight that it concerns.")
    flight = models.ForeignKey(
        Flight,
        models.PROTECT,
        null=True,
        db_index=False,
        related_name="+",
        help_text="The aircraft that it is listed under: the disrupted one, or else the next.",
    )
    topic = models.CharField(
        max_length=16, choices=Topic, blank=True, db_default="", help_text="It lasts for one wait."
    )
    wrote_in = models.CharField(
        max_length=8, blank=True, db_default="", help_text='A language\'s code, or "other".'
    )
    escalated_at = models.DateTimeField(null=True, help_text="Counts only for the wait it fell in.")
    ticket = models.CharField(
        max_length=MAX_TICKET_LENGTH, blank=True, help_text="At the helpdesk."
    )

    class Meta:
        indexes = [
            # It covers all that the inbox filters and sorts by, so no row need be read for that.
            models.Index(
                fields=[
                    "state",
                    "waiting_since",
                    "priority",
                    "departs",
                    "owner",
                    "escalated_at",
                    "flight",
                    "topic",
                    "wrote_in",
                    "id",
                ],
                name="conversations_by_wait",
            ),
            models.Index(fields=["state", "priority", "departs"], name="conversations_by_priority"),
            models.Index(fields=["state", "owner"], name="conversations_by_owner"),
        ]

    def __str__(self) -> str:
        return f"Conversation about {self.booking}"

    def get_absolute_url(self) -> str:
        return reverse("review:conversation", args=[self.pk])

    def lock(self) -> None:
        """Take the booking's lock, which covers its conversation, and reload both."""
        Booking.take_lock(self.booking_id)
        self.refresh_from_db(from_queryset=Conversation.objects.select_related("booking"))

    def end_wait(self) -> list[str]:
        """Record that nobody owes the passenger an answer. Return the fields to save."""
        self.waiting_since, self.priority, self.topic = None, self.Priority.NORMAL, ""
        return ["waiting_since", "priority", "topic"]

    def forget_self_service(self) -> list[str]:
        """Treat the passenger as stuck again. Return the fields to save, if any."""
        if self.self_served_id is None:
            return []
        self.self_served, self.priority = None, min(self.priority, self.Priority.NORMAL)
        return ["self_served", "priority"]

    @property
    def reads(self) -> str:
        """The tag of the language to write to the passenger in."""
        own = (languages.supported(tag) for tag in (self.language, self.booking.language))
        return next(filter(None, own), languages.ENGLISH)

    @property
    def reply_language(self) -> str:
        """The tag for staff's saved replies: the language that they wrote in, or else `reads`."""
        is_another = self.wrote_in != languages.base(self.reads)
        return self.wrote_in if is_another and languages.supported(self.wrote_in) else self.reads

    @property
    def other_language(self) -> str:
        """The name, for staff, of the language that the passenger reads. Empty for English."""
        is_english = languages.base(self.reads) == languages.ENGLISH
        return "" if is_english else languages.english_name(self.reads)

    @property
    def is_with_staff(self) -> bool:
        return self.state == self.State.WITH_STAFF

    @property
    def is_in_danger(self) -> bool:
        """Whether it has a hand-over for danger that staff have not answered."""
        return self.priority == self.Priority.DANGER

    @property
    def may_need_nothing(self) -> bool:
        """Whether the passenger served themselves, and has not written unanswered since."""
        is_quiet = self.priority == self.Priority.SELF_SERVED or self.waiting_since is None
        return self.self_served_id is not None and is_quiet

    @property
    def is_escalated(self) -> bool:
        """Whether it was escalated during the passenger's current wait for staff."""
        since, at = self.waiting_since, self.escalated_at
        return bool(self.is_with_staff and since and at and at >= since)

    @property
    def last_from_passenger(self) -> "Message | None":
        return self.messages.filter(role=Message.Role.PASSENGER).last()

    @property
    def last_spoken(self) -> int:
        """The number of the latest message that is not a notice or an announcement, or 0."""
        message = self.messages.filter(Message.SPOKEN).last()
        return message.number if message else 0


class Message(models.Model):
    """Something that the passenger wrote or can read. A draft becomes one only when it is sent."""

    class Role(models.TextChoices):
        PASSENGER = "passenger"
        ASSISTANT = "assistant"
        STAFF = "staff"
        NOTICE = "notice"

    class Kind(models.TextChoices):
        """The kind of a notice about the trip. A correction makes earlier ones out of date."""

        STATUS = "status"
        CORRECTION = "correction"

    class About(models.TextChoices):
        """What a notice reports, so that an e-mail or a text can say it from the same record."""

        DISRUPTED = "disrupted"
        REINSTATED = "reinstated"
        RETIMED = "retimed"
        CONNECTS = "connects"
        WENT_ON = "went_on"
        TAKEN_OFF = "taken_off"
        # With an offer's id.
        CHANGE = "change"
        OFFER_ENDED = "offer_ended"
        # With a request's id.
        REQUEST = "request"
        DEBT_SETTLED = "debt_settled"
        DEBT_WRITTEN_OFF = "debt_written_off"
        # With the booking's id.
        LAUNCH = "launch"
        OWED = "owed"
        HELPDESK = "helpdesk"

    ABOUT_FLIGHTS = (
        *(About.DISRUPTED, About.REINSTATED, About.RETIMED),
        *(About.CONNECTS, About.WENT_ON, About.TAKEN_OFF),
    )
    ABOUT_REQUESTS = (About.REQUEST, About.DEBT_SETTLED, About.DEBT_WRITTEN_OFF)

    SPOKEN = ~Q(role="notice") & Q(is_announcement=False)
    """Matches the questions and their answers. Notices and announcements answer nothing."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages")
    number = models.PositiveIntegerField()
    role = models.CharField(max_length=16, choices=Role)
    kind = models.CharField(max_length=16, choices=Kind, blank=True)
    about = models.JSONField(default=list, help_text="Pairs of an `About` and a record's id.")
    text = models.TextField()
    language = models.CharField(
        max_length=8, blank=True, db_default="", help_text="The tag of a reply that was translated."
    )
    translations = models.JSONField(
        default=dict, db_default={}, help_text="The same in other languages, by their codes."
    )
    at = models.DateTimeField(default=timezone.now)
    offers = models.ManyToManyField(Offer, related_name="+")
    sent_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    draft = models.OneToOneField("Draft", models.PROTECT, null=True, related_name="sent_as")
    citations = models.JSONField(default=list, help_text="Articles that the passenger may open.")
    form_key = models.CharField(max_length=64, blank=True, help_text="Spots a resent form.")
    is_announcement = models.BooleanField(
        default=False, db_default=False, help_text="Staff sent it to everyone on a flight."
    )
    has_buttons = models.BooleanField(
        default=False, db_default=False, help_text="For staff's reply, as `Draft.with_buttons`."
    )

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
        """The text to show, with a notice's translations. Only erasure leaves a message empty."""
        if not self.text:
            return ERASED
        return Phrase(self.text, self._translated) if self.role == self.Role.NOTICE else self.text

    def _translated(self) -> str:
        language = languages.base(languages.active())
        return self.translations.get(language) or times.reclocked(self.text)

    @property
    def english(self) -> str:
        """The English of a reply that was translated, or else the text."""
        return str(self.translations.get(languages.ENGLISH, self.text))

    @property
    def came_by_text(self) -> bool:
        return self.form_key.startswith(TEXT_KEY)

    @property
    def booking_id(self) -> int:
        return self.conversation.booking_id


def clean_text(text: str, *, max_length: int) -> str:
    """Strip a message or reply, and raise `Invalid` if it is empty or too long."""
    text = text.strip()
    if not any(character.isprintable() and not character.isspace() for character in text):
        raise Invalid(phrase("The message is empty."), code="empty_message")
    if len(text) > max_length:
        raise Invalid(
            phrase(
                "The message has {length:,} characters, and the most is {most:,}.",
                length=len(text),
                most=max_length,
            ),
            code="message_too_long",
        )
    return text


# Drafts and their reviews


class Mode(models.TextChoices):
    """How the assistant's turn ended: doing as asked, advising staff, or offering money."""

    EXECUTOR = "executor"
    ADVISOR = "advisor"
    GUARDIAN = "guardian"


class Draft(models.Model):
    """A reply that the assistant proposes. `text` is what it wrote, and edits are kept apart."""

    class State(models.TextChoices):
        NEW = "new"
        FAILED = "failed", "Failed the checks"
        WAITING = "waiting"
        DECIDED = "decided", "Decided, with time to undo"
        SENT = "sent"
        REJECTED = "rejected"
        SUPERSEDED = "superseded"

    class Why(models.TextChoices):
        """Why a person must review it."""

        OUTPUT_GATE = "output_gate", "Every reply is reviewed"
        SAMPLE = "sample", "Picked at random"
        RETRY = "retry", "A second attempt"
        ESCALATION = "escalation", "It has been with people"
        MONEY = "money", "It offers money"
        NOT_IN_ENGLISH = "not_in_english", "Not all in English"  # Only in drafts from 0.1.0.
        UNVERIFIED = "unverified", "The checks cannot vouch for all of it"
        TRANSLATED = "translated", "A model translated it"

    LIVE = (State.NEW, State.WAITING, State.DECIDED)
    """The states from which it may still be sent. A conversation has at most one such draft."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="drafts")
    answers = models.ForeignKey(Message, models.CASCADE, related_name="drafts")
    text = models.TextField()
    # If it has a language, `text` is in English and the passenger gets the translation.
    language = models.CharField(max_length=8, blank=True, db_default="")
    translation = models.TextField(blank=True, db_default="")
    is_from_catalogue = models.BooleanField(db_default=False, default=False)
    release = models.CharField(max_length=64, blank=True)
    mode = models.CharField(max_length=16, choices=Mode, default=Mode.EXECUTOR)
    uncertain = models.TextField(blank=True, help_text="What the assistant could not confirm.")
    sources = models.JSONField(default=list, help_text="The passages that its turn retrieved.")
    flights = models.JSONField(default=list, help_text="The ids of those that its turn looked up.")
    offers = models.ManyToManyField(Offer, related_name="drafts")
    with_buttons = models.BooleanField(
        default=False, help_text="The self-service buttons that apply are shown under it."
    )
    state = models.CharField(max_length=16, choices=State, default=State.NEW, db_index=True)
    written_at = models.DateTimeField(default=timezone.now)

    retry_of = models.OneToOneField("self", models.CASCADE, null=True, related_name="retry")
    findings = models.JSONField(default=list, help_text="Why it failed the checks.")
    why = models.CharField(max_length=16, choices=Why, blank=True)

    # For reviewing it together with others. See `review.queue.wordings`.
    wording = models.CharField(
        max_length=32, blank=True, db_default="", help_text="Its group's key. Empty if it has none."
    )
    blanks = models.JSONField(
        default=list, db_default=[], help_text="The start, end and label of each fact in `text`."
    )
    unticked_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")

    # What sets its place in the queue, and the reviewer's claim and autosaved edit.
    waiting_since = models.DateTimeField(null=True)
    departs = models.DateTimeField(null=True, help_text="The next flight that it concerns.")
    claimed_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    claimed_at = models.DateTimeField(null=True)
    claimed_until = models.DateTimeField(null=True)
    edit = models.TextField(blank=True, help_text="Saved as a reviewer types.")
    translation_edit = models.TextField(blank=True, db_default="", help_text="Saved with `edit`.")
    edited_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")

    # Set if a reviewer's decision was dropped after they had moved on, until they are told.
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
            models.Index(fields=["state", "wording", "waiting_since"], name="drafts_by_wording"),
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
        """The reviewer who has an unexpired claim on it, if any."""
        is_held = self.claimed_until and self.claimed_until > timezone.now()
        return self.claimed_by if is_held else None

    def is_claimed_by_other(self, staff: Staff) -> bool:
        """Return whether someone other than `staff` has an unexpired claim on it."""
        return self.claimed_by_id != staff.pk and self.holder is not None


class Category(models.IntegerChoices):
    """The kind of fault behind an edit or rejection: what must change to prevent it next time."""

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


class EditReason(models.TextChoices):
    """Why a reviewer edited or rejected a draft, in everyday words."""

    WRONG_FACTS = "wrong_facts", "A fact was wrong"
    NO_ANSWER = "no_answer", "It did not answer, or left something out"
    UNASKED = "unasked", "It offered something that they did not want"
    TONE = "tone", "The tone or wording was off"
    NEEDS_A_PERSON = "needs_a_person", "This passenger needs a person"
    OTHER = "other", "Something else"

    @property
    def usual_category(self) -> Category:
        """The category that it counts under, until a lead chooses one."""
        return _USUAL_CATEGORIES[self]


_USUAL_CATEGORIES = {
    EditReason.WRONG_FACTS: Category.OVERSIGHT,
    EditReason.NO_ANSWER: Category.CAPABILITY,
    EditReason.UNASKED: Category.SCOPE,
    EditReason.TONE: Category.SPEC,
    EditReason.NEEDS_A_PERSON: Category.SPEC,
    EditReason.OTHER: Category.MODEL,
}


class Review(models.Model):
    """A reviewer's decision on a draft. Comparing its text with the draft's gives the edit."""

    class Verdict(models.TextChoices):
        SENT = "sent", "Sent unchanged"
        EDITED = "edited", "Edited and sent"
        REJECTED = "rejected"

    draft = models.OneToOneField(Draft, models.CASCADE, related_name="review")
    reviewer = models.ForeignKey(Staff, models.PROTECT, related_name="reviews")
    verdict = models.CharField(max_length=8, choices=Verdict)
    reason = models.CharField(max_length=16, choices=EditReason, blank=True, db_default="")
    category = models.PositiveSmallIntegerField(choices=Category, null=True)
    categorised_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    together = models.UUIDField(
        null=True, db_index=True, help_text="Shared by drafts that were read and sent together."
    )
    text = models.TextField(blank=True, help_text="As the reviewer left it.")
    translation = models.TextField(blank=True, db_default="", help_text="Sent in place of `text`.")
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
        why = f": {self.get_reason_display().lower()}" if self.reason else ""
        return f"{self.get_verdict_display()}{why}{', read together' if self.together else ''}"

    @property
    def booking_id(self) -> int:
        return self.draft.booking_id


class Overrule(models.Model):
    """A person's reason for sending a reply that the checks objected to."""

    message = models.OneToOneField(Message, models.CASCADE, related_name="overrule")
    findings = models.JSONField()
    reason = models.TextField()

    def __str__(self) -> str:
        return f"“{self.reason}”"

    @property
    def booking_id(self) -> int:
        return self.message.booking_id


# What staff keep about a conversation


class Handover(models.Model):
    """A move of the conversation to staff, with its reason and notes. Only staff see it."""

    class Reason(models.TextChoices):
        DANGER = "danger", "Someone's health or safety may be at risk"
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
    topic = models.CharField(max_length=16, choices=Topic, blank=True)
    note = models.TextField(blank=True, help_text="A summary.")
    candidate_reply = models.TextField(blank=True)
    sources = models.JSONField(default=list)
    uncertain = models.TextField(blank=True)
    # No `db_default`: Django would read it back, which the agent's role may not.
    language = models.CharField(max_length=8, blank=True, help_text="Of a message about danger.")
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
    """A record that staff add to a conversation.

    Neither the passenger nor the assistant sees it.
    """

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
    """A private note for colleagues."""

    def __str__(self) -> str:
        return "A private note"


class Transfer(Casework):
    """A conversation being passed to a colleague, or to the airline's own helpdesk."""

    colleague = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    ticket = models.CharField(max_length=MAX_TICKET_LENGTH, blank=True)

    class Meta(Casework.Meta):
        constraints = [
            models.CheckConstraint(
                condition=Q(colleague=None) ^ Q(ticket=""), name="to_a_colleague_or_the_helpdesk"
            )
        ]

    def __str__(self) -> str:
        return f"To {self.colleague or f'the helpdesk, ticket {self.ticket}'}"


class Callback(Casework):
    """A phone call that staff owe the passenger."""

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
    """The autosave of what one member of staff has typed, ticked and attached on a conversation."""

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


# Saved replies, and messages to many passengers


class SavedReply(models.Model):
    """A lead's own saved reply, or their change to a starter one, which has the same key."""

    key = models.SlugField(max_length=MAX_SLUG_LENGTH, unique=True)
    title = models.CharField(max_length=MAX_TITLE_LENGTH, blank=True)
    text = models.TextField(blank=True, help_text="Empty if it keeps the starter's wording.")
    translations = models.JSONField(default=dict, help_text="By language code.")
    topics = models.JSONField(default=list)
    attached = models.JSONField(default=list, help_text="The kinds of card, and the buttons.")
    settles = models.BooleanField(default=False, help_text="It leaves staff nothing more to do.")
    is_retired = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Saved reply “{self.key}”"


class GroupMessage(Job):
    """One reply to many waiting passengers, or an announcement to everyone on a flight."""

    class State(models.TextChoices):
        CHECKING = "checking"
        READY = "ready", "Not sent yet"
        SENDING = "sending"
        SENT = "sent"
        STOPPED = "stopped"

    author = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    announced_to = models.ForeignKey(Flight, models.PROTECT, null=True, related_name="+")
    saved_reply = models.SlugField(max_length=MAX_SLUG_LENGTH, blank=True, help_text="Its key.")
    text = models.TextField(help_text="With its placeholders.")
    translations = models.JSONField(default=dict, help_text="By language code.")
    left_over = models.PositiveIntegerField(default=0, help_text="Who did not fit in this one.")
    closes = models.BooleanField(default=False)
    state = models.CharField(max_length=16, choices=State, default=State.CHECKING)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{'Announcement' if self.announced_to_id else 'Reply to a group'} {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("review:group_message", args=[self.pk])


class Recipient(models.Model):
    """One booking in a `GroupMessage`: what its sender was shown, and what became of it."""

    class State(models.TextChoices):
        UNCHECKED = "unchecked"
        READY = "ready"
        LEFT_OUT = "left_out"
        SENT = "sent"

    group = models.ForeignKey(GroupMessage, models.CASCADE, related_name="recipients")
    booking = models.ForeignKey(Booking, models.CASCADE, related_name="+")
    state = models.CharField(max_length=16, choices=State, default=State.UNCHECKED)
    why = models.TextField(blank=True, help_text="Why it is left out, or starts unticked.")
    asked = models.TextField(blank=True, help_text="What they had written, if they were waiting.")
    needs = models.CharField(max_length=200, blank=True, help_text="Why staff have them.")
    seen = models.PositiveIntegerField(default=0)
    seen_handover = models.PositiveBigIntegerField(default=0)
    english = models.TextField(blank=True)
    language = models.CharField(max_length=8, blank=True, help_text="If it is translated.")
    attached = models.TextField(blank=True, help_text="Its cards, in words.")
    digest = models.CharField(max_length=16, blank=True)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["group", "state", "id"], name="recipients_by_state")]

    def __str__(self) -> str:
        return f"A recipient of group message {self.group_id}"


# Oversight


class Phase(models.Model):
    """A period under one kind of oversight. The latest row is the one in force."""

    class Kind(models.TextChoices):
        OUTPUT_GATE = "output_gate", "Output Gate"
        SCHEDULED = "scheduled", "Periodic scheduled"
        PERIODIC = "periodic", "Periodic"

    class Cause(models.TextChoices):
        EARNED = "earned", "The release earned it"
        NOT_VETOED = "not_vetoed", "Nobody vetoed, and the figure held"
        VETOED = "vetoed", "The move was vetoed"
        ORDERED = "ordered", "A person ordered it"
        NEW_RELEASE = "new_release", "A new release started"
        TRIAL = "trial", "A second release began to roll out"
        TRIAL_ENDED = "trial_ended", "The second release was rolled back"
        FIGURE_FELL = "figure_fell", "First-pass validation fell below the threshold"
        SLUMP = "slump", "The latest reviews were far below the threshold"
        TOO_FEW = "too_few", "Too few replies were reviewed to judge by"
        TOO_EARLY = "too_early", "The first day for Periodic was put back"
        UNREAD = "unread", "A sampled reply went unread for too long"

    kind = models.CharField(max_length=16, choices=Kind, default=Kind.OUTPUT_GATE)
    cause = models.CharField(max_length=16, choices=Cause)
    release = models.CharField(max_length=64, blank=True)
    beside = models.CharField(max_length=64, blank=True, help_text="A release that is on trial.")
    since = models.DateTimeField(default=timezone.now)
    by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    reason = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_kind_display()}. {self.explanation}"

    @classmethod
    def current(cls) -> Self:
        """Return the phase in force. With no rows, that is an unsaved one at Output Gate."""
        return cls.objects.last() or cls()

    @property
    def explanation(self) -> str:
        words = f" ({self.by}: “{self.reason}”)" if self.by_id else ""
        return f"{self.get_cause_display()}{words}."


class SecondLook(models.Model):
    """A review that was sampled for a lead to check, and then the lead's opinion of it."""

    class Mistake(models.TextChoices):
        """How the reviewer was wrong."""

        MISSED = "missed", "They let a fault through"
        NEEDLESS = "needless", "The draft was fine as it was"
        WORSE = "worse", "Their edit made it worse"

    review = models.OneToOneField(Review, models.CASCADE, related_name="second_look")
    lead = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    agrees = models.BooleanField(null=True)
    mistake = models.CharField(max_length=16, choices=Mistake, blank=True, db_default="")
    category = models.PositiveSmallIntegerField(choices=Category, null=True)
    note = models.TextField(blank=True)
    at = models.DateTimeField(null=True, db_index=True, help_text="None while it waits.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        if self.at is None:
            return "Waiting for a lead"
        if self.mistake:
            return f"Disagreed: {self.get_mistake_display().lower()}"
        return "Agreed" if self.agrees else f"Disagreed ({self.get_category_display()})"

    def get_absolute_url(self) -> str:
        return reverse("review:second_look", args=[self.pk])

    @property
    def booking_id(self) -> int:
        return self.review.booking_id


class Tally(models.Model):
    """One total over the event log, for an hour or a day.

    Every row can be deleted and recomputed.
    """

    class Grain(models.TextChoices):
        HOUR = "hour", "A release's hour"
        DAY = "day", "A release's day"
        PERSON = "person", "A person's day"

    grain = models.CharField(max_length=8, choices=Grain)
    starts = models.DateTimeField()
    of = models.CharField(max_length=150, blank=True, help_text="The release or the user name.")
    name = models.CharField(max_length=64)
    total = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["grain", "starts", "of", "name"], name="one_tally_each")
        ]

    def __str__(self) -> str:
        return f"{self.name}: {self.total}"


class Meter(models.Model):
    """The value of a Prometheus counter: a total over the whole event log, which only grows."""

    name = models.CharField(max_length=32)
    label = models.CharField(max_length=64, blank=True)
    total = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "label"], name="one_meter_each")]

    def __str__(self) -> str:
        return f"{self.name} {self.label}: {self.total}"


class Trail(models.Model):
    """The state that tallying keeps for one conversation, from one event to the next."""

    booking_id = models.BigIntegerField(primary_key=True)
    releases = models.JSONField(default=list, help_text="That worked on it, the latest last.")
    is_queued = models.BooleanField(default=False)
    resolved_at = models.DateTimeField(null=True)
    resolved_by = models.CharField(max_length=64, blank=True, help_text="A release.")

    class Meta:
        indexes = [
            models.Index(fields=["booking_id"], condition=Q(is_queued=True), name="queued_trails")
        ]

    def __str__(self) -> str:
        return f"Trail of booking {self.booking_id}"

    @property
    def release(self) -> str:
        return str(self.releases[-1]) if self.releases else ""


# Articles


class Article(models.Model):
    """One topic of the airline's policy. It is never deleted, so that citations always open."""

    slug = models.SlugField(max_length=MAX_SLUG_LENGTH, unique=True)
    latest = models.PositiveIntegerField(default=1, help_text="The number of its newest version.")
    retired = models.BooleanField(default=False)
    to_check = models.BooleanField(default=False, help_text="Starter text that no lead has read.")

    def __str__(self) -> str:
        return self.newest.title

    def get_absolute_url(self) -> str:
        return reverse("review:article_version", args=[self.slug, self.latest])

    @property
    def newest(self) -> "ArticleVersion":
        return self.versions.get(number=self.latest)


class ArticleVersion(models.Model):
    """An article's title and text at one time. A database trigger refuses changes to it."""

    class Source(models.TextChoices):
        STARTER = "starter", "Starter text"
        WRITTEN = "written"
        IMPORTED = "imported"

    article = models.ForeignKey(Article, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    title = models.CharField(max_length=MAX_TITLE_LENGTH)
    text = models.TextField(help_text="Markdown, without the title.")
    digest = models.CharField(max_length=64, help_text="Of the title and the text.")
    source = models.CharField(max_length=16, choices=Source)
    written_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    written_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["article", "number"], name="versions_in_order"),
            models.CheckConstraint(condition=Q(number__gte=1), name="versions_count_from_one"),
        ]

    def __str__(self) -> str:
        return f"{self.title}, version {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("review:article_version", args=[self.article.slug, self.number])

    @staticmethod
    def digest_of(title: str, text: str) -> str:
        return hashlib.sha256(f"{title}\n{text}".encode()).hexdigest()

    @classmethod
    def newest_of_each(cls) -> QuerySet["ArticleVersion"]:
        return cls.objects.filter(number=F("article__latest"))

    @classmethod
    def live(cls) -> QuerySet["ArticleVersion"]:
        """Return the newest version of each article that is not retired.

        Only these may be cited.
        """
        return cls.newest_of_each().filter(article__retired=False)

    @property
    def whole(self) -> str:
        """The title and the text together, as Markdown."""
        return f"# {self.title}\n\n{self.text}"

    @property
    def is_newest(self) -> bool:
        return self.number == self.article.latest

    @property
    def is_live(self) -> bool:
        return self.is_newest and not self.article.retired


# Notifying passengers


class Channel(models.IntegerChoices):
    """A way to tell a passenger of news that they have not seen on their page."""

    EMAIL = 1, "E-mail"
    TEXT = 2, "Text"

    @property
    def is_on(self) -> bool:
        named = settings.DESK_EMAIL_URL if self == Channel.EMAIL else settings.DESK_SMS_FROM
        return bool(named or settings.DESK_TEXT_OUTBOX)

    @classmethod
    def in_use(cls) -> list["Channel"]:
        return [channel for channel in cls if channel.is_on]

    def event(self, what: str) -> str:
        """Return the kind of an event on this channel, such as `text.sent`."""
        return f"{self.name.lower()}.{what}"


class Letter(Job):
    """A pending notification, on one channel, of news that the passenger has not seen.

    The row is deleted when they see the news, staff tell them, or its channel delivers it. One with
    no `wake_at` and no `problem` is a text that waits for its receipt.
    """

    class Topic(models.IntegerChoices):
        """What the news is, most urgent first."""

        DECISION = 1
        REPLY = 2
        UPDATE = 3

    class Problem(models.TextChoices):
        """Why the last attempt failed. The `FINAL` ones stop the retries."""

        BAD_ADDRESS = "bad_address"
        DEFERRED = "deferred"
        SERVER = "server"
        OPTED_OUT = "opted_out"
        UNDELIVERED = "undelivered"
        UNCONFIRMED = "unconfirmed"
        UNREAD = "unread"

    FINAL = (
        *(Problem.BAD_ADDRESS, Problem.OPTED_OUT, Problem.UNDELIVERED),
        *(Problem.UNCONFIRMED, Problem.UNREAD),
    )

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="letters")
    topic = models.PositiveSmallIntegerField(choices=Topic)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    problem = models.CharField(max_length=16, choices=Problem, blank=True)
    channel = models.PositiveSmallIntegerField(choices=Channel, default=Channel.EMAIL)
    is_covered = models.BooleanField(default=False, help_text="The other channel delivered it.")
    held_until = models.DateTimeField(null=True, help_text="The morning that a text waits for.")

    def __str__(self) -> str:
        return f"{self.get_topic_display()} for {self.conversation_id}"


class MailRound(Job):
    """The row that a channel's sender leases, so that each occupies one worker at most.

    Its id is the `Channel`.
    """

    failures = models.PositiveIntegerField(default=0, help_text="Since a message last got through.")
    busy_until = models.DateTimeField(null=True, help_text="When Twilio's queue should be empty.")

    def __str__(self) -> str:
        return f"The {Channel(self.pk).label.lower()} round"


class Delivery(models.Model):
    """One e-mail or text to a passenger, and what became of it. Its words are not kept."""

    class State(models.IntegerChoices):
        """It only ever rises, so receipts may come in any order."""

        SENDING = 1, "Not confirmed"
        SENT = 2
        BOUNCED = 3
        DELIVERED = 4

    ON_ITS_WAY = (State.SENT, State.DELIVERED)
    """The states in which it has arrived, or may have."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="deliveries")
    channel = models.PositiveSmallIntegerField(choices=Channel)
    address = models.CharField(max_length=254, db_index=True)
    up_to = models.PositiveBigIntegerField(help_text="The id of the newest `Letter` that it tells.")
    state = models.PositiveSmallIntegerField(choices=State, default=State.SENDING)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    opened_at = models.DateTimeField(null=True, help_text="When their page then showed the news.")
    news = models.JSONField(default=list, help_text="The topic and time of each `Letter` it tells.")

    # For texts
    link_digest = models.CharField(max_length=64, blank=True, db_index=True)
    doubts = models.PositiveSmallIntegerField(default=0, help_text="Attempts that got no answer.")
    sid = models.CharField(max_length=34, blank=True, help_text="Twilio's id for it.")
    error_code = models.PositiveIntegerField(null=True, help_text="Twilio's.")
    handover = models.OneToOneField(
        Handover,
        models.CASCADE,
        null=True,
        related_name="safety_text",
        help_text="For danger. Such a text holds the safety notice, and tells no `Letter`.",
    )

    class Meta:
        ordering = ["at"]
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return f"{self.get_channel_display()} for {self.conversation_id}"

    @property
    def news_times(self) -> list[datetime]:
        """The `at` of each `Letter` that it tells, which is the same on every channel."""
        return [datetime.fromisoformat(at) for _, at in self.news]

    @staticmethod
    def news_of(letters: list[Letter]) -> list[list[int | str]]:
        return sorted([letter.topic, letter.at.isoformat()] for letter in letters)


class TextConsent(models.Model):
    """A phone's STOP or START. The latest for a number decides.

    It outlives erasure, since a STOP must, and so holds only a hash of the number.
    """

    number_digest = models.CharField(max_length=64, db_index=True)
    is_stop = models.BooleanField()
    sid = models.CharField(max_length=34, blank=True, help_text="Spots a repeated webhook.")
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return "STOP" if self.is_stop else "START"


# Disruptions


class Briefing(models.Model):
    """What a passenger was last told about a disrupted trip, so that changes can be reported."""

    booking = models.OneToOneField(Booking, models.CASCADE, related_name="+")
    facts = models.JSONField(default=dict, help_text="See `review.disruptions.briefings.Facts`.")
    refund_is_timed = models.BooleanField(default=False, db_index=True)
    told_at = models.DateTimeField(null=True, help_text="Of the automatic refund.")
    reached_at = models.DateTimeField(null=True, help_text="When that notice got to them.")
    hotel_check_at = models.DateTimeField(
        null=True, db_index=True, help_text="When to look again whether they need a hotel."
    )

    def __str__(self) -> str:
        return f"Briefing of booking {self.booking_id}"


class Recovery(Job):
    """A plan to rebook all stranded passengers, and its launch. Only the latest can be launched."""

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
    cost = models.JSONField(default=dict, help_text="From `disruptions.costs.estimate`.")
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
    """What a recovery plan has for those of a booking's passengers who share a broken journey.

    Moves are launched in the order of their ids.
    """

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
    extra = models.CharField(max_length=16, choices=Extra, blank=True)
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    reason = models.CharField(max_length=16, choices=Reason, blank=True)
    offer = models.OneToOneField(Offer, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["recovery", "state", "id"], name="moves_in_turn")]

    def __str__(self) -> str:
        return f"{self.booking} in {self.recovery}"

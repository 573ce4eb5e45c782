"""The event log, and the alerts, alarms, digests and drills that reach staff."""

import hashlib
import json
from datetime import UTC

from django.db import models
from django.utils import timezone

from rebooking.core.models.jobs import Job
from rebooking.core.models.staff import Staff
from rebooking.core.money import Money

_WORDING = {
    "booking.access_ended": "Passengers' links and sign-ins ended",
    "booking.reference_recycled": "Reference given to another booking",
    "case_file.exported": "Case file opened",
    "email.deferred": "Email not sent yet, and will be tried again",
    "finance.not_owed": "Finance found it not owed",
    "finance.offered_again": "Finance offered what is owed again",
    "finance.settled_elsewhere": "Finance recorded it as settled elsewhere",
    "finance.written_off": "Finance wrote it off",
    "guardian.allowed": "Money check passed",
    "guardian.blocked": "Money check stopped an offer",
    "passenger.saw_news": "The news was on the passenger's screen",
    "payout.duplicate": "Payout paid, though not owed",
    "refund.debt_changed": "What the law still owes changed",
    "trip.refunded_unreached": "Automatic refund raised, though no notice had reached them",
    "staff.signed_out_by_provider": "Staff signed out by the identity provider",
}
"""Display text for the kinds of event whose name does not say what happened."""


class ActorKind(models.TextChoices):
    PASSENGER = "passenger", "Passenger"
    ASSISTANT = "assistant", "Assistant"
    STAFF = "staff", "Staff"
    API = "api", "API key"
    COMMAND = "command", "Server command"
    DESK = "desk", "Desk"


class Event(models.Model):
    """An entry in the append-only log.

    It refers to records by id, and holds no passenger's data or free text, so erasure leaves it
    whole.
    """

    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=48)
    actor_kind = models.CharField(max_length=16, choices=ActorKind)
    actor_name = models.CharField(max_length=150, blank=True)
    booking_id = models.BigIntegerField(null=True)
    subject_type = models.CharField(max_length=48)
    subject_id = models.CharField(max_length=36)
    data = models.JSONField(default=dict)
    digest = models.CharField(max_length=64, help_text="Of the fields above, as first written.")

    # Filled in once, a moment later, by `chain.seal`.
    position = models.PositiveBigIntegerField(null=True, unique=True)
    link = models.CharField(max_length=64, blank=True)

    # Not stored: `history` sets them.
    amount: Money | None = None
    reference = ""
    flight_names: tuple[tuple[str, str], ...] = ()  # Pairs of today's name and the name it had.

    class Meta:
        indexes = [
            models.Index(fields=["booking_id", "id"], name="events_of_a_booking"),
            models.Index(fields=["id"], condition=models.Q(position=None), name="unsealed_events"),
        ]

    def __str__(self) -> str:
        if self.kind in _WORDING:
            return _WORDING[self.kind]
        words = self.kind.replace(".", " ").replace("_", " ").capitalize()
        return words.replace("finance", "Finance").replace("Api", "API")

    def compute_digest(self) -> str:
        """Hash the event's content. The format must never change, since stored chains use it."""
        content = [
            self.at.astimezone(UTC).isoformat(timespec="microseconds"),
            [self.kind, self.actor_kind, self.actor_name],
            [self.booking_id, self.subject_type, self.subject_id],
            self.data,
        ]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    @property
    def actor(self) -> str:
        if self.actor_kind == ActorKind.STAFF:
            return self.actor_name
        return f"{self.get_actor_kind_display()} {self.actor_name}".strip()


class Bookmark(models.Model):
    """The position that one `chain.Reader` has reached in the event log."""

    reader = models.CharField(max_length=32, primary_key=True)
    position = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.reader} at {self.position}"


class Alert(models.Model):
    """A notice to staff that something happened. `topic` is the name of an `alerts.Topic`."""

    at = models.DateTimeField(default=timezone.now)
    topic = models.CharField(max_length=32)
    text = models.CharField(max_length=300)
    digested_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["topic", "at"], name="alerts_by_topic")]

    def __str__(self) -> str:
        return self.text


class Alarm(models.Model):
    """A problem that is shown to supervisors. The row is deleted when the problem ends."""

    key = models.CharField(max_length=48, primary_key=True)
    text = models.TextField()
    since = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.text


class Digest(Job):
    """A queued message of alerts, for one person's e-mail or, with no recipient, for chat."""

    recipient = models.ForeignKey(Staff, models.CASCADE, null=True, related_name="+")
    subject = models.CharField(max_length=200)
    body = models.TextField()

    def __str__(self) -> str:
        return self.subject


class Drill(models.Model):
    """A test of the kill switch, and of whether staff are there to take over the work."""

    class State(models.TextChoices):
        WAITING = "waiting", "Waiting for answers"
        PASSED = "passed"
        FAILED = "failed"

    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    problem = models.TextField(blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    answer_by = models.DateTimeField()
    contact_centre = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    finance = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Drill {self.pk}. {self.problem}".strip()

"""Files that staff upload to be imported."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from rebooking.core.models import Job, Staff


class Upload(Job):
    """An uploaded file of flights or bookings, and its progress from preview to import."""

    class Kind(models.TextChoices):
        FLIGHTS = "flights"
        BOOKINGS = "bookings"

    class State(models.TextChoices):
        CHECKING = "checking"
        READY = "ready", "Ready to import"
        REFUSED = "refused", "Has problems"
        IMPORTING = "importing"
        IMPORTED = "imported"
        DISCARDED = "discarded"

    WITH_A_WORKER = (State.CHECKING, State.IMPORTING)
    WITH_A_PERSON = (State.READY, State.REFUSED)

    kind = models.CharField(max_length=16, choices=Kind)
    name = models.CharField(max_length=200)
    state = models.CharField(max_length=16, choices=State, default=State.CHECKING, db_index=True)
    options = models.JSONField(default=dict, help_text="As typed.")
    columns = models.JSONField(default=dict, help_text="The headers chosen by hand, by field.")
    checks = models.PositiveIntegerField(default=1, help_text="Names the preview that is current.")
    tries = models.PositiveSmallIntegerField(default=0, help_text="At the present step.")
    percent_read = models.PositiveSmallIntegerField(default=0)
    report = models.JSONField(default=dict)
    uploaded_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    uploaded_at = models.DateTimeField(default=timezone.now)
    confirmed_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        return f"File {self.pk}, of {self.kind}"

    def get_absolute_url(self) -> str:
        return reverse("rebooking:upload", args=[self.pk])

    @property
    def is_with_a_worker(self) -> bool:
        return self.state in self.WITH_A_WORKER

    @property
    def is_with_a_person(self) -> bool:
        return self.state in self.WITH_A_PERSON


class UploadContent(models.Model):
    """An upload's bytes.

    They have their own table so that saving progress does not rewrite them, and so that they can be
    deleted after use.
    """

    upload = models.OneToOneField(Upload, models.CASCADE, related_name="+")
    content = models.BinaryField()

    def __str__(self) -> str:
        return f"The content of file {self.upload_id}"

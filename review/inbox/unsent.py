"""Keeping what a person has typed, ticked and attached until they send it."""

from collections.abc import Collection
from datetime import timedelta

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone
from django.utils.datastructures import MultiValueDict

from approvals import receipts
from rebooking.core.models import Staff
from rebooking.models.privacy import LegalHold
from review.models import Conversation
from review.models.handovers import Unsent

KEPT_FOR = timedelta(days=7)
_LONGEST_KEPT = 20_000
_MOST_TICKED = 60

Typed = MultiValueDict[str, str]


def of(conversation: Conversation, author: Staff) -> Unsent:
    theirs = Unsent.objects.filter(conversation=conversation, author=author).defer("receipt")
    return theirs.first() or Unsent(conversation=conversation, author=author)


@transaction.atomic
def keep(
    conversation: Conversation,
    author: Staff,
    typed: Typed,
    names: Collection[str],
    receipt: UploadedFile | None = None,
) -> None:
    """A browser cannot put a file back into a form, so the receipt is kept here too."""
    conversation.lock()
    unsent = of(conversation, author)
    unsent.fields = {
        name: [each[:_LONGEST_KEPT].replace("\0", "") for each in values[:_MOST_TICKED]]
        for name, values in typed.lists()
        if name in names and any(values)
    }
    if receipt and 0 < (receipt.size or 0) <= receipts.LARGEST:
        unsent.receipt, unsent.receipt_name = receipt.read(), receipt.name or "receipt"
        unsent.fields["kept_receipt"] = ["on"]
        receipt.seek(0)
    unsent.saved_at = timezone.now()
    unsent.save()


@transaction.atomic
def forget(conversation: Conversation, author: Staff, names: Collection[str]) -> None:
    """These fields have done their work. The others stay as they were typed."""
    conversation.lock()
    unsent = of(conversation, author)
    unsent.fields = {name: values for name, values in unsent.fields.items() if name not in names}
    if "kept_receipt" in names:
        unsent.receipt, unsent.receipt_name = b"", ""
    if unsent.fields:
        unsent.save()
    elif unsent.pk:
        unsent.delete()


def discard_old() -> None:
    old = Unsent.objects.filter(saved_at__lte=timezone.now() - KEPT_FOR)
    old = old.exclude(conversation__booking__in=LegalHold.standing().values("booking"))
    if old.exists():  # Usually not, and a read blocks nobody.
        old.delete()

"""The parts of a conversation's page. They share one HTML form, so no two may share a name."""

# MERGED: Keeping what a person has typed, ticked and attached until they send it.

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone
from django.utils.datastructures import MultiValueDict

from approvals import receipts
from rebooking.core.forms import Form, MultilineField, UploadField
from rebooking.core.models import Staff
from rebooking.models import Acceptance, Flight
from rebooking.models.privacy import LegalHold
from rebooking.offers import search
from review.checks.objections import ReplyForm
from review.inbox.replies import MONEY
from review.models import Conversation, Unsent

Channel = Acceptance.Channel


UNSENT_LIFETIME = timedelta(days=7)
_LONGEST_KEPT = 20_000
_MOST_TICKED = 60

Typed = MultiValueDict[str, str]


class Id(forms.IntegerField):
    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_value=2**31 - 1, **options)


class Itineraries(forms.Field):
    """The options that were ticked in a search, each as the ids of its flights."""

    widget = forms.CheckboxSelectMultiple

    def to_python(self, value: Any) -> list[list[int]]:
        return [search.flight_ids(key) for key in dict.fromkeys(value or [])]


class SeenForm(Form):
    seen = Id()
    seen_handover = Id(required=False)


class TakeOverForm(Form):
    owner = Id(required=False)


class AnswerForm(SeenForm, ReplyForm):
    flights = Itineraries(required=False)
    refund = forms.BooleanField(required=False)
    cancel = forms.BooleanField(required=False)
    compensation = forms.BooleanField(required=False)
    care = forms.BooleanField(required=False)
    money = forms.ChoiceField(choices=[(name, name) for name in MONEY], required=False)
    amount = forms.CharField(max_length=40, required=False)
    confirmed_sum = forms.CharField(max_length=60, required=False)
    receipt = UploadField(largest=receipts.MAX_BYTES, required=False)
    kept_receipt = forms.BooleanField(required=False)
    note = MultilineField(label="Note for Finance", max_length=1_000, required=False)
    agreed = forms.TypedChoiceField(
        choices=Channel.choices, coerce=Channel, empty_value=None, required=False
    )
    started_from = forms.CharField(required=False)


class FlightSearchForm(Form):
    journey = forms.CharField(required=False)
    day = forms.DateField(required=False)
    after = forms.TimeField(required=False)
    before = forms.TimeField(required=False)
    flight_number = forms.CharField(max_length=12, required=False)
    nonstop = forms.BooleanField(required=False)
    same_airports = forms.BooleanField(required=False)
    same_cabin = forms.BooleanField(required=False)


class ConsentForm(SeenForm):
    offer = Id(required=False)
    channel = forms.TypedChoiceField(
        label="They told me",
        choices=Channel.choices,
        coerce=Channel,
        error_messages={"required": "Choose how they said yes."},
    )


class WithdrawalForm(Form):
    card = Id()


class NoteForm(Form):
    private_note = MultilineField(required=False)


class CallbackForm(Form):
    callback_number = forms.CharField(label="Number", required=False)
    callback_due = forms.DateTimeField(
        label="Call by", error_messages={"required": "Give a day and a time."}
    )
    callback_about = MultilineField(label="About", required=False)


class CallMadeForm(Form):
    callback = Id()


class ColleagueForm(SeenForm):
    colleague = Id(required=False)
    transfer_note = MultilineField(label="Note", required=False)


class HelpdeskForm(SeenForm):
    ticket = forms.CharField(label="Ticket reference", required=False)
    transfer_note = MultilineField(label="Note", required=False)


class RulingForm(Form):
    ruling_question = forms.CharField(label="Question", max_length=60)
    ruling_amount = forms.CharField(label="For each passenger", max_length=40)
    ruling_currency = forms.CharField(label="Currency", max_length=3)
    confirmed_sum = forms.CharField(max_length=60, required=False)
    ruling_note = MultilineField(label="What this rests on", max_length=1_000, required=False)


class CauseForm(Form):
    cause_flight = Id(label="Flight")
    cause = forms.ChoiceField(choices=Flight.Cause.choices)
    cause_note = MultilineField(label="What this rests on", max_length=1_000, required=False)


class QuestionForm(Form):
    question = Id()
    answer = MultilineField(max_length=1_000, required=False)


def names_in(*parts: type[Form]) -> set[str]:
    """What a person fills in there, as opposed to what the page says for them."""
    said_for_them = {*SeenForm.base_fields, "overruled", "receipt", "confirmed_sum"}
    return {name for part in parts for name in part.base_fields} - said_for_them


AUTOSAVED_FIELDS = names_in(
    AnswerForm,
    FlightSearchForm,
    ConsentForm,
    NoteForm,
    CallbackForm,
    ColleagueForm,
    HelpdeskForm,
    RulingForm,
    CauseForm,
)


def unsent_of(conversation: Conversation, author: Staff) -> Unsent:
    theirs = Unsent.objects.filter(conversation=conversation, author=author).defer("receipt")
    return theirs.first() or Unsent(conversation=conversation, author=author)


@transaction.atomic
def save_unsent(
    conversation: Conversation,
    author: Staff,
    typed: Typed,
    names: Collection[str],
    receipt: UploadedFile | None = None,
) -> None:
    """A browser cannot put a file back into a form, so the receipt is kept here too."""
    conversation.lock()
    unsent = unsent_of(conversation, author)
    unsent.fields = {
        name: [each[:_LONGEST_KEPT].replace("\0", "") for each in values[:_MOST_TICKED]]
        for name, values in typed.lists()
        if name in names and any(values)
    }
    if receipt and 0 < (receipt.size or 0) <= receipts.MAX_BYTES:
        unsent.receipt, unsent.receipt_name = receipt.read(), receipt.name or "receipt"
        unsent.fields["kept_receipt"] = ["on"]
        receipt.seek(0)
    unsent.saved_at = timezone.now()
    unsent.save()


@transaction.atomic
def clear_unsent(conversation: Conversation, author: Staff, names: Collection[str]) -> None:
    """These fields have done their work. The others stay as they were typed."""
    conversation.lock()
    unsent = unsent_of(conversation, author)
    unsent.fields = {name: values for name, values in unsent.fields.items() if name not in names}
    if "kept_receipt" in names:
        unsent.receipt, unsent.receipt_name = b"", ""
    if unsent.fields:
        unsent.save()
    elif unsent.pk:
        unsent.delete()


def discard_old_unsent() -> None:
    old = Unsent.objects.filter(saved_at__lte=timezone.now() - UNSENT_LIFETIME)
    old = old.exclude(conversation__booking__in=LegalHold.standing().values("booking"))
    if old.exists():  # Usually not, and a read blocks nobody.
        old.delete()

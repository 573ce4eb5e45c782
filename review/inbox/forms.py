"""The forms on a conversation's page, and the autosave of what staff have typed in them.

All the forms share one HTML `<form>`, so two fields may have the same name only if they are the
same input. What is typed, ticked or attached stays in an `Unsent` row until it is sent.
"""

from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone
from django.utils.datastructures import MultiValueDict

from approvals import receipts
from rebooking.bookings.reports import MAX_PASSENGERS
from rebooking.core import languages
from rebooking.core.forms import Form, IdListField, MultilineField, UploadField
from rebooking.core.models import Staff
from rebooking.entitlements.law.causes import RULINGS
from rebooking.models import Acceptance, Flight
from rebooking.models.privacy import LegalHold
from review.checks.objections import ReplyForm
from review.inbox.replies import MONEY
from review.models import Conversation, Unsent

Channel = Acceptance.Channel


UNSENT_LIFETIME = timedelta(days=7)
_MAX_SAVED_LENGTH = 20_000
_MAX_SAVED_VALUES = MAX_PASSENGERS

Typed = MultiValueDict[str, str]
"""The page's raw input, by field name."""


class Id(forms.IntegerField):
    """A number that fits the database's integer columns."""

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_value=2**31 - 1, **options)


class Ticked(forms.Field):
    """The values of the ticked boxes, each once. They are checked against the booking later."""

    widget = forms.CheckboxSelectMultiple

    def to_python(self, value: Any) -> list[str]:
        return list(dict.fromkeys(value or []))


class SeenForm(Form):
    """The latest message and hand-over that the page showed. Newer ones make the action stale."""

    seen = Id()
    seen_handover = Id(required=False)


class TakeOverForm(Form):
    """`owner` is the owner that the page showed, so that nobody else is displaced unawares."""

    owner = Id(required=False)


class AnswerForm(SeenForm, ReplyForm):
    """A reply, and the offers to send with it."""

    only = Ticked(required=False)
    direction = forms.CharField(required=False)
    shown_for = forms.CharField(required=False)
    flights = Ticked(required=False)
    others_take = forms.CharField(required=False)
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
    with_return = forms.BooleanField(required=False)
    return_day = forms.DateField(required=False)
    return_number = forms.CharField(max_length=12, required=False)


class ConsentForm(SeenForm):
    """Records that the passenger said yes to an offer, and how."""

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
    """Settles how much is owed, where the rules leave that to a person."""

    ruling_question = forms.CharField(label="Question", max_length=60)
    ruling_amount = forms.CharField(label="For each passenger", max_length=40)
    ruling_currency = forms.CharField(label="Currency", max_length=3)
    confirmed_sum = forms.CharField(max_length=60, required=False)
    ruling_note = MultilineField(label="What this rests on", max_length=1_000, required=False)


CAUSE_RULINGS = [(cause, Flight.Cause(cause).label) for cause in RULINGS]


class CauseForm(Form):
    """Settles why a flight was disrupted."""

    cause_flight = Id(label="Flight")
    cause = forms.ChoiceField(choices=CAUSE_RULINGS)
    cause_note = MultilineField(label="What this rests on", max_length=1_000, required=False)


class QuestionForm(Form):
    """Answers a question from Finance."""

    question = Id()
    answer = MultilineField(max_length=1_000, required=False)


class UseSavedReplyForm(SeenForm):
    """`saved_reply` is the key of the one whose button was pressed, and the digest of its words."""

    saved_reply = forms.RegexField(r"^[\w-]+ \w+$", max_length=100)


# Saved replies and messages to a group, which have their own pages


class WordingForm(Form):
    """A text with a box for each translation, or the key of a saved reply."""

    saved_reply = forms.SlugField(max_length=100, required=False)
    text = MultilineField(label="English", required=False)

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        for code, name, _ in self.boxes({}):
            self.fields[f"text_{code}"] = MultilineField(label=name, required=False)

    @staticmethod
    def boxes(typed: Mapping[str, Any]) -> list[tuple[str, str, str]]:
        """Return each translation's code, name and text."""
        return [
            (code, languages.english_name(code), typed.get(f"text_{code}", ""))
            for code in languages.served()
            if code != languages.ENGLISH
        ]

    def values(self) -> dict[str, Any]:
        values = dict(super().values())
        translations = {code: values.pop(f"text_{code}") for code, _, _ in self.boxes({})}
        return {**values, "translations": translations}


class SavedReplyForm(WordingForm):
    title = forms.CharField(required=False)
    answers = Ticked(required=False)
    attached = Ticked(required=False)
    settles = forms.BooleanField(required=False)
    translations_agree = forms.BooleanField(required=False)


class GroupSendForm(Form):
    to = IdListField(required=False)
    close = forms.BooleanField(required=False)


# Autosave


def names_in(*parts: type[Form]) -> set[str]:
    """Return the names of the fields in these forms that are autosaved.

    That leaves out what the page fills in itself, the uploaded file, and one-off confirmations.
    """
    not_saved = {*SeenForm.base_fields, "overruled", "receipt", "confirmed_sum", "shown_for"}
    return {name for part in parts for name in part.base_fields} - not_saved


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
    """Return what `author` has typed on this conversation, or an unsaved blank."""
    saved = Unsent.objects.filter(conversation=conversation, author=author).defer("receipt")
    return saved.first() or Unsent(conversation=conversation, author=author)


@transaction.atomic
def save_unsent(
    conversation: Conversation,
    author: Staff,
    typed: Typed,
    names: Collection[str],
    receipt: UploadedFile | None = None,
) -> None:
    """Autosave the fields in `names`, and any receipt, since browsers cannot refill file inputs."""
    conversation.lock()
    unsent = unsent_of(conversation, author)
    unsent.fields = {
        name: [value[:_MAX_SAVED_LENGTH].replace("\0", "") for value in values[:_MAX_SAVED_VALUES]]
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
    """Forget the fields in `names`, which have been acted on.

    The others stay as they were typed.
    """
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
    """Periodic job: delete old autosaved input, unless its booking is under a legal hold."""
    old = Unsent.objects.filter(saved_at__lte=timezone.now() - UNSENT_LIFETIME)
    old = old.exclude(conversation__booking__in=LegalHold.standing().values("booking"))
    if old.exists():  # Usually there is none, and a read takes no write lock.
        old.delete()

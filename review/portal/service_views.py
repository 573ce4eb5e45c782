"""The buttons with which passengers serve themselves."""

import re
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_http_methods

from approvals import receipts
from rebooking.core.actors import PASSENGER
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form, Upload
from review.models import Conversation
from review.portal import money, pages, self_service
from review.portal.access import action, to_the_latest, with_pass
from review.portal.answers import Answer
from review.portal.expenses import LONGEST_NOTE
from review.portal.when import TimeOfDay, When


class FlightsForm(Form):
    journey = forms.IntegerField(required=False)
    day = forms.DateField(required=False, input_formats=["%Y-%m-%d"])
    time_of_day = forms.ChoiceField(choices=TimeOfDay.choices, required=False)


class ExpensesForm(Form):
    amount = forms.CharField(max_length=40)
    currency = forms.CharField(max_length=3, required=False)
    what_for = forms.CharField(max_length=LONGEST_NOTE)
    receipt = Upload(largest=receipts.LARGEST)

    def clean_amount(self) -> str:
        """In much of Europe, a phone's number pad has a comma and no point."""
        amount: str = self.cleaned_data["amount"]
        return re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", amount)


@action
def find_flights(request: HttpRequest, conversation: Conversation) -> None:
    form = FlightsForm(request.POST).values()
    when = When(form["day"], form["time_of_day"])
    _report(request, self_service.find(conversation, when, form["journey"], actor=PASSENGER))


@action
def ask(request: HttpRequest, conversation: Conversation, what: str) -> None:
    _report(request, money.ASKS[what](conversation, actor=PASSENGER))


@require_http_methods(["GET", "HEAD", "POST"])
@with_pass
def expenses(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    """A page of its own, since the conversation's refreshes would lose a chosen file."""
    conversation, problem = get_object_or_404(Conversation, pk=conversation_id), None
    if request.method == "POST":
        try:
            form = ExpensesForm(request.POST, request.FILES).values()
            money.claim_expenses(conversation, **form, actor=PASSENGER)
            return to_the_latest(conversation_id)
        except Refusal as refusal:
            problem = refusal
    limits = {"largest": receipts.LARGEST, "longest": LONGEST_NOTE}
    context = {"conversation": conversation, "problem": problem, **limits}
    return pages.show(request, "expenses", context)


def _report(request: HttpRequest, answer: Answer) -> None:
    if answer.is_repeat:
        messages.info(request, "Nothing has changed since our last update.")

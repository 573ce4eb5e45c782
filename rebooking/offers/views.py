"""Staff pages for admins' fare rules and voucher instructions, and for leads' waivers."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from rebooking.core import languages, policy_changes, policy_travel
from rebooking.core.actors import Actor
from rebooking.core.airports import airport
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form
from rebooking.core.history import with_subjects
from rebooking.core.models import Event, PolicyChange, Role
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from rebooking.core.policy_currency import airline_currency, write_sum
from rebooking.core.policy_travel import FareRule, FareTerms
from rebooking.core.times import short_duration
from rebooking.models import Offer
from rebooking.models.care import VoucherInstructions
from rebooking.models.offers import Waiver
from rebooking.offers import voucher_instructions, waivers

READERS = (Role.REVIEWER, Role.LEAD, Role.ADMIN)
_ISO = ["%Y-%m-%d"]


class FareRuleForm(Form):
    family = forms.CharField(max_length=100, required=False)
    change_fee = forms.CharField(max_length=20, required=False)
    cancel_fee = forms.CharField(max_length=20, required=False)
    back = forms.ChoiceField(choices=[("credit", "Credit"), ("refund", "Refund")])
    cut_off = forms.CharField(max_length=20, required=False)
    seen = forms.IntegerField()
    remove = forms.BooleanField(required=False)


class WaiverForm(Form):
    name = forms.CharField(max_length=waivers.MAX_NAME_LENGTH)
    airports = forms.CharField(max_length=500)
    first_day = forms.DateField(input_formats=_ISO)
    last_day = forms.DateField(input_formats=_ISO)
    rebook_by = forms.DateField(input_formats=_ISO)


@for_roles(*READERS)
def fare_rules(request: StaffRequest) -> HttpResponse:
    """List the fare rules, and let an admin propose a change to one."""
    with showing_refusals(request) as reported:
        if request.method == "POST":
            _propose(request)
            return redirect("rebooking:fare_rules")
    waiting = PolicyChange.objects.filter(state=PolicyChange.State.WAITING)
    becoming = dict(waiting.values_list("name", "new"))
    typed = request.POST.dict()
    is_new = "is_new" in typed
    context = {
        "rows": [_row(rule, becoming, {} if is_new else typed) for rule in FareRule.in_use()],
        "new": {**(typed if is_new else {}), "seen": FareRule.of("").read("")},
        "currency": airline_currency(),
        "goodwill": [
            (setting, setting.stored(), setting.display(setting.stored()))
            for setting in policy_travel.GOODWILL
        ],
    }
    return render(request, "rebooking/offers/rules.html", context, status=reported.status)


@for_roles(*READERS)
def waiver_list(request: StaffRequest) -> HttpResponse:
    """List the waivers, and let a lead publish one."""
    with showing_refusals(request) as reported:
        if request.method == "POST":
            form = WaiverForm(request.POST).values()
            waiver = waivers.publish(**form, actor=Actor.signed_in(request))
            messages.success(request, "Published. These changes are free from now.")
            return redirect(waiver)
    used = Count("offers", filter=Q(offers__state=Offer.State.ACCEPTED))
    context = {
        "page": paginate(request, Waiver.objects.annotate(used=used).order_by("-id")),
        "may_publish": Role.LEAD in request.user.roles,
    }
    return render(request, "rebooking/offers/waivers.html", context, status=reported.status)


@for_roles(*READERS)
def waiver_page(request: StaffRequest, waiver_id: int) -> HttpResponse:
    waiver = get_object_or_404(Waiver, pk=waiver_id)
    accepted = waiver.offers.filter(state=Offer.State.ACCEPTED).select_related("booking")
    history = Event.objects.filter(
        booking_id=None, subject_type=Waiver._meta.label_lower, subject_id=str(waiver.pk)
    )
    context = {
        "waiver": waiver,
        "page": paginate(request, accepted.prefetch_related("legs__flight").order_by("-id")),
        "waiting": waiver.offers.filter(state__in=Offer.LIVE).count(),
        "history": with_subjects(history.order_by("id")),
        "may_publish": Role.LEAD in request.user.roles,
    }
    return render(request, "rebooking/offers/waiver.html", context)


@require_POST
@for_roles(Role.LEAD)
def end_waiver(request: StaffRequest, waiver_id: int) -> HttpResponse:
    waiver = get_object_or_404(Waiver, pk=waiver_id)
    with showing_refusals(request):
        waivers.end(waiver, actor=Actor.signed_in(request))
        messages.success(request, "Ended. Changes that were already accepted stand.")
    return redirect(waiver)


@for_roles(*READERS)
def instructions_page(request: StaffRequest) -> HttpResponse:
    """List each airport's instructions for vouchers, and let an admin write them."""
    stored = dict(VoucherInstructions.objects.exclude(texts={}).values_list("airport", "texts"))
    code, is_new = request.POST.get("airport", ""), "is_new" in request.POST
    typed = {
        ground.value: {tag: request.POST.get(f"{ground}_{tag}", "") for tag in languages.served()}
        for ground in Offer.CARE
    }
    with showing_refusals(request) as reported:
        if request.method == "POST":
            actor = Actor.signed_in(request)
            actor.require(Role.ADMIN)
            if is_new and airport(code).code in stored:
                raise Refusal("That airport is already listed. Edit its instructions there.")
            saved = voucher_instructions.save(code, typed, actor=actor)
            whose = "these words" if saved.texts else "the default"
            messages.success(request, f"Vouchers for {saved.airport} now show {whose}.")
            return redirect("rebooking:voucher_instructions")
    refused = "" if is_new else code
    context = {
        "rows": [
            {
                "code": at,
                "label": airport(at).label,
                "is_refused": at == refused,
                "kinds": _boxes(typed if at == refused else texts),
            }
            for at, texts in stored.items()
        ],
        "new": {"code": code if is_new else "", "kinds": _boxes(typed if is_new else {})},
        "defaults": [(kind.label, voucher_instructions.DEFAULTS[kind]) for kind in Offer.CARE],
        "max_length": voucher_instructions.MAX_LENGTH,
    }
    template = "rebooking/offers/voucher_instructions.html"
    return render(request, template, context, status=reported.status)


def _boxes(texts: dict[str, dict[str, str]]) -> list[dict[str, Any]]:
    """Describe the form's boxes for each kind of care, with English first."""
    kinds = []
    for ground in Offer.CARE:
        boxes = [
            {
                "name": f"{ground}_{tag}",
                "language": tag,
                "language_name": languages.english_name(tag),
                "text": texts.get(ground, {}).get(tag, ""),
            }
            for tag in languages.served()
        ]
        written = [box for box in boxes if box["text"]]
        kinds.append({"label": ground.label, "boxes": boxes, "written": written})
    return kinds


def _propose(request: StaffRequest) -> None:
    actor = Actor.signed_in(request)
    actor.require(Role.ADMIN)
    form, text = FareRuleForm(request.POST).values(), ""
    if not form["remove"]:
        is_cash, currency = form["back"] == "refund", airline_currency()
        text = FareTerms.typed(
            form["change_fee"], form["cancel_fee"], is_cash, form["cut_off"], currency
        ).spell(currency)
    rule = FareRule.of(form["family"])
    if "is_new" in request.POST and rule in FareRule.in_use():
        raise Refusal("That fare family is already listed. Edit its rule there.")
    change = policy_changes.propose(rule, text, seen=form["seen"], actor=actor)
    if change.state == PolicyChange.State.WAITING:
        messages.info(request, f"{change}. That gives more away, so it waits out a veto window.")
    else:
        messages.success(request, f"{change}. In force now.")


def _row(rule: FareRule, becoming: dict[str, int], typed: dict[str, Any]) -> dict[str, Any]:
    stored = rule.stored()
    form: dict[str, Any] = {"family": rule.family, "seen": stored}
    if terms := rule.terms(stored):
        currency = airline_currency()
        form |= {
            "change_fee": write_sum(terms.change_fee, currency) if terms.change_fee else "",
            "cancel_fee": write_sum(terms.cancel_fee, currency) if terms.cancel_fee else "",
            "back": "refund" if terms.refundable else "credit",
            "cut_off": short_duration(terms.cut_off),
        }
    is_refused = typed.get("family") == rule.family
    return {
        "rule": rule,
        "terms": terms,
        "said": rule.display(stored),
        "becoming": rule.name in becoming and rule.display(becoming[rule.name]),
        "is_refused": is_refused,
        "form": {**typed, "seen": stored} if is_refused else form,
    }

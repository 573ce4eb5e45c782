"""Finance's queue, a request's page and the list of discrepancies.

Only these views and those in `together` call the door, so no API key, command or task can
make a decision.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db import connection
from django.db.models import Count, Min, Q, QuerySet, Sum
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import content_disposition_header

from approvals import batches, budgets, debts, door, evidence, questions, rates, receipts, rules
from approvals.models import NEARLY_OVERDUE, Decision, Discrepancy, Payout, Reason, RefundRequest
from approvals.rules import Explainer, Mandate
from rebooking import entitlements
from rebooking.bookings.lookup import bookings_matching
from rebooking.core.actors import Actor
from rebooking.core.forms import Form, IdListField, MultilineField
from rebooking.core.models import Role, Staff
from rebooking.core.money import USD, Money
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from rebooking.core.policy_currency import AIRLINE_CURRENCY
from rebooking.models import Booking, Offer

_PAGE_SIZE = 25
_BATCHES_SHOWN = 10
_FEW_MATCHES = 500
_DUE_WITHIN = {"overdue": timedelta(0), "soon": NEARLY_OVERDUE}

_RECENTLY = timedelta(days=90)
_MAX_RECENT = 10
_ACTIONS = (
    *("approve", "reject", "ask", "retry", "external", "recall"),
    *("elsewhere", "write_off", "not_owed", "offer_again", "settle"),
)
_STAY_ON_THE_PAGE = ("recall", "elsewhere", "settle")
"""Actions after which the request may need another, so they do not return to the queue."""


# The queue


class Filters(Form):
    """The queue's search and filters."""

    q = forms.CharField(label="Search", max_length=100, required=False)
    state = forms.ChoiceField(
        choices=[("", "Needs Finance"), ("any", "Any state"), *RefundRequest.State.choices],
        required=False,
    )
    reason = forms.ChoiceField(
        choices=lambda: [("", "Any reason"), *((one.value, one.in_words) for one in Reason)],
        required=False,
    )
    kind = forms.ChoiceField(choices=[("", "Any kind"), *Offer.Kind.choices[1:]], required=False)
    due = forms.ChoiceField(
        choices=[("", "Any deadline"), ("overdue", "Overdue"), ("soon", "Due in 48 hours")],
        required=False,
    )
    currency = forms.CharField(max_length=3, required=False, widget=forms.HiddenInput)

    def matching(self) -> QuerySet[RefundRequest]:
        """Return the requests that match. A filter with an invalid value is ignored."""
        self.is_valid()
        chosen, refunds = self.cleaned_data, RefundRequest.objects.all()
        states = self._states()
        if query := chosen.get("q"):
            # Written as an exclusion, or SQLite would scan the whole queue by its index on state.
            others = [state for state in RefundRequest.State if state not in states]
            matches = Q(booking__in=_booking_ids(query)) & ~Q(state__in=others)
            if referenced := _with_reference(query):
                # A bank reference is for money that has left, so it is found in any state.
                matches |= Q(pk__in=referenced) & (
                    ~Q(state__in=others) if chosen.get("state") else Q()
                )
            refunds = refunds.filter(matches)
        else:
            refunds = refunds.filter(state__in=states)
        if reason := chosen.get("reason"):
            refunds = refunds.filter(_has_reason(reason))
        if due := chosen.get("due"):
            refunds = refunds.filter(due_at__lte=timezone.now() + _DUE_WITHIN[due])
        exact = {name: chosen[name] for name in ("kind", "currency") if chosen.get(name)}
        return refunds.filter(**exact)

    def _states(self) -> list[str]:
        """Return the states to list. Filtering by deadline leaves only the unpaid ones."""
        chosen = self.cleaned_data.get("state", "")
        groups = {"": RefundRequest.FOR_FINANCE, "any": RefundRequest.State.values}
        possible = RefundRequest.UNPAID if self.cleaned_data.get("due") else groups["any"]
        return [state for state in groups.get(chosen, [chosen]) if state in possible]


@for_roles(Role.APPROVER)
def queue(request: StaffRequest) -> HttpResponse:
    """List what needs Finance, by flight and then one by one, soonest deadline first."""
    filters = Filters(request.GET)
    refunds = filters.matching()
    totals = summarise(refunds)
    in_order = evidence.prefetched(refunds.order_by("due_at", "id")).prefetch_related(
        "decisions__approver", "payouts"
    )
    page = paginate(request, in_order, size=_PAGE_SIZE, count=totals["count"])
    decided = Decision.objects.select_related("approver", "request__booking").order_by("-id")
    Booking.load_zones([refund.booking for refund in page])
    with entitlements.read_together(refund.booking for refund in page):
        rows = [(refund, _may_tick(refund, request.user)) for refund in page]
    explainer = Explainer()
    place = place_in_queue(request)
    by_flight = [] if place else batches.waiting()
    context = {
        "by_flight": by_flight[:_BATCHES_SHOWN],
        "more_by_flight": len(by_flight[_BATCHES_SHOWN:]),
        "budgets": budgets.current().select_related("asked_by"),
        "filters": filters,
        "is_filtered": any(filters.cleaned_data.values()),
        "totals": totals,
        "page": page,
        "rows": rows,
        "table": [(refund, may_tick, explainer.reasons(refund)) for refund, may_tick in rows],
        "discrepancies": Discrepancy.unsettled().count(),
        "rejected_but_owed": RefundRequest.objects.filter(still_owed_minor__gt=0).count(),
        "place": place,
        "back": f"?{urlencode(place)}" if place else "",
        "can_tick": sum(may_tick for _, may_tick in rows) > 1,
        "decided": decided[:5],
    }
    return render(request, "approvals/queue.html", context)


def place_in_queue(request: StaffRequest) -> dict[str, str]:
    """Return the queue's filters and page number, which a request's page carries in its URL."""
    names = (*Filters.base_fields, "page")
    return {name: value for name in names if (value := request.GET.get(name))}


def back_to_queue(request: StaffRequest) -> HttpResponse:
    """Redirect to the queue, with the filters and page that the approver came from."""
    return redirect(reverse("approvals:queue", query=place_in_queue(request)))


def summarise(refunds: QuerySet[RefundRequest], *, owed: bool = False) -> dict[str, Any]:
    """Count requests and total their amounts or, with `owed`, what is left to pay on them.

    The grouping follows the index `totals_of_requests`, so that the queue reads only that index.
    """
    groups = (
        refunds.order_by()
        .values("state", "currency")
        .annotate(
            count=Count("*"),
            minor=Sum(RefundRequest.OWED_MINOR if owed else "amount_minor"),
            oldest=Min("requested_at"),
            overdue=Count("due_at", filter=Q(due_at__lte=timezone.now())),
        )
    )
    sums: Counter[str] = Counter()
    for group in groups:
        sums[group["currency"]] += group["minor"]
    amounts, own = [Money(sums[code], code) for code in sorted(sums)], AIRLINE_CURRENCY.get()
    return {
        "count": sum(group["count"] for group in groups),
        "sums": amounts,
        "in_all": rates.approximate(amounts, own) if own and sums.keys() - {own} else None,
        "oldest": min((group["oldest"] for group in groups), default=None),
        "overdue": sum(
            group["overdue"] for group in groups if owed or group["state"] in RefundRequest.UNPAID
        ),
    }


def _may_tick(refund: RefundRequest, staff: Staff) -> bool:
    """Whether to offer a request for approving together. The next page checks authority in full."""
    has_signed = any(decision.approver_id == staff.pk for decision in refund.decisions.all())
    return Role.APPROVER in staff.roles and not has_signed and evidence.is_owed_in_full(refund)


def _with_reference(query: str) -> list[int]:
    """Return the ids of the requests with this bank reference, payee or payout id."""
    spellings = {query, query.upper(), query.lower()}
    named = Q(reference__in=spellings)
    with suppress(ValueError):
        named |= Q(key=UUID(query))
    found = (
        Payout.objects.filter(named).values_list("request", flat=True),
        Decision.objects.filter(reference__in=spellings).values_list("request", flat=True),
        RefundRequest.objects.filter(payee__in=spellings).values_list("pk", flat=True),
    )
    return [pk for ids in found for pk in ids.order_by()[:_FEW_MATCHES]]


def _booking_ids(query: str) -> Iterable[int]:
    """Return the ids of the bookings that match a search: a list if few, or else a subquery.

    Searching is slow, and a list saves doing it for both the totals and the page.
    """
    bookings = bookings_matching(query).order_by().values_list("pk", flat=True)
    few = list(bookings[: _FEW_MATCHES + 1])
    return few if len(few) <= _FEW_MATCHES else bookings


def _has_reason(reason: str) -> Q:
    """Filter by a stored reason. SQLite lacks JSON containment, so it searches the text."""
    if connection.features.supports_json_field_contains:
        return Q(reasons__contains=[reason])
    return Q(reasons__icontains=f'"{reason}"')


# Deciding


class DecisionForm(Form):
    """The fields of every form on a request's page. `action` says which one was submitted."""

    action = forms.ChoiceField(choices=[(name, name) for name in _ACTIONS])
    seen = forms.IntegerField()
    amount = forms.CharField(max_length=40, required=False)
    reason = MultilineField(max_length=500, required=False)
    instead = forms.CharField(label="Lower amount", max_length=40, required=False)
    question = MultilineField(max_length=500, required=False)
    not_owed = forms.BooleanField(required=False)
    reference = forms.CharField(max_length=100, required=False)
    discrepancy = forms.IntegerField(min_value=0, max_value=2**31 - 1, required=False)
    explains = IdListField(required=False)
    finding = forms.ChoiceField(choices=Discrepancy.Finding.choices, required=False)
    payout_state = forms.CharField(max_length=16, required=False)


@for_roles(Role.APPROVER)
def request_page(request: StaffRequest, refund_id: int) -> HttpResponse:
    """Show a request with its evidence. A POST carries out the approver's decision."""
    with showing_refusals(request) as reported:
        if request.method == "POST":
            messages.success(
                request, _carry_out(request, get_object_or_404(RefundRequest, pk=refund_id))
            )
            may_need_more = request.POST["action"] in _STAY_ON_THE_PAGE
            return redirect(request.get_full_path()) if may_need_more else back_to_queue(request)
    refund = get_object_or_404(_requests_with_history(), pk=refund_id)
    is_approver, mandate = Role.APPROVER in request.user.roles, Mandate(request.user, [refund])
    context = {
        **_request_context(refund),
        "not_theirs": is_approver and mandate.why_cannot_approve(refund),
        "cannot_reject": is_approver and mandate.why_cannot_reject(refund),
        "cannot_settle": is_approver and mandate.why_cannot_settle(refund),
        "posted": {request.POST.get("action", ""): request.POST},
    }
    return render(request, "approvals/request.html", context, status=reported.status)


@for_roles(Role.APPROVER)
def receipt(request: StaffRequest, refund_id: int) -> HttpResponse:
    """Serve a request's receipt, sandboxed because it is an upload."""
    found = receipts.for_offer(get_object_or_404(RefundRequest, pk=refund_id).offer)
    if found is None:
        raise Http404
    name = f"receipt-{refund_id}.{found.content_type.split('/')[1]}"
    headers = {
        "Content-Disposition": content_disposition_header(not found.is_picture, name),
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return HttpResponse(bytes(found.content), content_type=found.content_type, headers=headers)


def _carry_out(request: StaffRequest, refund: RefundRequest) -> str:
    """Carry out the posted action, and return the message that confirms it."""
    form, actor = DecisionForm(request.POST).values(), Actor.signed_in(request)
    which = f"{refund.payable} on {refund.booking.locator}"
    match form["action"]:
        case "approve":
            decision = door.approve(refund, typed=form["amount"], seen=form["seen"], actor=actor)
            waits = "" if decision.payouts.exists() else " It now needs a second approver."
            return f"You approved {which}.{waits}"
        case "reject":
            door.reject(
                refund,
                reason=form["reason"],
                offer_instead=form["instead"],
                not_owed=form["not_owed"],
                seen=form["seen"],
                actor=actor,
            )
            refund.refresh_from_db()
            stays = f" {refund.owed} stays owed." if refund.still_owed_minor else ""
            follows = "The contact centre will take it up with the passenger."
            return f"You rejected {which}.{stays} {follows}"
        case "recall":
            door.recall(refund, reason=form["reason"], actor=actor)
            return f"You recalled {which}. It now needs a new decision."
        case "elsewhere":
            decision = door.settle_elsewhere(
                refund,
                typed=form["amount"],
                reference=form["reference"],
                explains=form["explains"],
                reason=form["reason"],
                seen=form["seen"],
                actor=actor,
            )
            refund.refresh_from_db()
            follows = "stays owed" if refund.still_owed_minor else "needs a decision"
            waits = f" The other {refund.owed} {follows}." if refund.owed.minor else ""
            return f"You recorded {decision.amount} as settled elsewhere.{waits}"
        case "write_off":
            door.write_off(
                refund,
                reason=form["reason"],
                not_owed=form["not_owed"],
                seen=form["seen"],
                actor=actor,
            )
            return f"You wrote off {which}. The contact centre will take it up with the passenger."
        case "not_owed":
            decision = door.find_not_owed(
                refund, reason=form["reason"], seen=form["seen"], actor=actor
            )
            return f"You found that {decision.amount} is not owed on {refund.booking.locator}."
        case "offer_again":
            decision = door.offer_again(refund, seen=form["seen"], actor=actor)
            return f"The passenger on {refund.booking.locator} has a card for {decision.amount}."
        case "settle":
            discrepancy = get_object_or_404(refund.discrepancies, pk=form["discrepancy"])
            door.settle_discrepancy(
                discrepancy,
                form["finding"],
                note=form["reason"],
                seen=form["payout_state"],
                actor=actor,
            )
            return "You settled the discrepancy."
        case "ask":
            questions.ask(refund, form["question"], actor=actor)
            return f"Your question about {which} is in the contact centre's inbox."
        case _:
            door.retry(refund, externally=form["action"] == "external", actor=actor)
            return f"Trying {which} again."


def _requests_with_history() -> QuerySet[RefundRequest]:
    return evidence.prefetched(RefundRequest.objects.select_related("rate")).prefetch_related(
        "booking__conversation__messages__sent_by",
        "decisions__approver",
        "discrepancies__payout",
        "discrepancies__settled_by",
        "payouts__decision",
        "payouts__run",
        "questions__asked_by",
        "questions__answered_by",
    )


def _request_context(refund: RefundRequest) -> dict[str, Any]:
    total = rules.booking_total(refund.booking)
    recent = RefundRequest.objects.filter(
        customer=refund.customer, requested_at__gte=timezone.now() - _RECENTLY
    )
    others = recent.exclude(pk=refund.pk).select_related("booking", "offer").order_by("-id")
    left = [payout for payout in refund.payouts.all() if payout.state in ("sent", "paid")]
    flights = evidence.segments(refund)
    if evidence.is_rest_of_a_refund(refund):
        flights = evidence.flights_of_debt(evidence.same_debt(refund))
    explainer, is_open = Explainer(), refund.state == RefundRequest.State.AWAITING_APPROVAL
    return {
        "refund": refund,
        "payee": left[-1].payee if left else refund.current_payee,
        "reasons": explainer.reasons(refund) if is_open else [],
        "valuation": is_open and refund.currency != USD and explainer.valuation(refund),
        "rate_warnings": explainer.rate_warnings(refund) if is_open else [],
        "has_a_rate": refund.rate and rates.trusted_cents(refund) is not None,
        "changes": evidence.booking_changes(refund) if refund.owed.minor else [],
        "unsettled": [
            discrepancy
            for discrepancy in refund.discrepancies.all()
            if discrepancy.settled_at is None
        ],
        "owed_by_law": debts.owed_by_law(refund) if is_open else None,
        "stays_owed": refund.can_be_written_off and debts.why_it_stays_owed(refund),
        "booking": refund.booking,
        "countdown": refund.countdown,
        "held_by": refund.held_by if refund.owed.minor else [],
        "segments": flights or refund.booking.current_segments(),
        "refunds_flights": bool(flights),
        "is_divided": len({passenger.group for passenger in refund.booking.party()}) > 1,
        "recomputed": evidence.recomputed(refund),
        "rulings": evidence.rulings(refund),
        "returned": evidence.returned(refund),
        "total": total,
        "owed_in_full": evidence.is_owed_in_full(refund),
        "unpayable": evidence.why_unpayable(refund),
        "needs_two": rules.approvers_needed(total.minor) > 1,
        "approvals": rules.standing_approvals(refund),
        "receipt": receipts.for_offer(refund.offer),
        "recent": others[:_MAX_RECENT],
    }


# Discrepancies


class DismissalForm(Form):
    discrepancy = IdListField(required=False)
    note = MultilineField(label="What you checked", max_length=500, required=False)
    everything = forms.BooleanField(required=False)


@for_roles(Role.APPROVER)
def open_discrepancies(request: StaffRequest) -> HttpResponse:
    """List the unsettled discrepancies. A POST dismisses the ticked ones."""
    with showing_refusals(request) as reported:
        if request.method == "POST":
            form, posted = DismissalForm(request.POST).values(), request.POST
            listed = (name.removeprefix("seen-") for name in posted if name.startswith("seen-"))
            on_the_page = [int(pk) for pk in listed if pk.isdecimal() and len(pk) < 10]
            chosen = on_the_page if form["everything"] else form["discrepancy"]
            seen = {pk: posted.get(f"seen-{pk}", "") for pk in chosen}
            door.dismiss_discrepancies(seen, note=form["note"], actor=Actor.signed_in(request))
            messages.success(request, f"Settled, with no change to the ledger: {len(seen)}.")
            return redirect("approvals:discrepancies")
    unsettled = Discrepancy.unsettled().select_related(
        "request__booking", "request__offer", "payout"
    )
    context = {"page": paginate(request, unsettled)}
    return render(request, "approvals/discrepancies.html", context, status=reported.status)

"""The admin's pages for staff."""

# MERGED: Each person's own account. It needs no role: a new approver has none until their window
# MERGED: ends.

# MERGED: How people's accounts stand, for the pages that show them.

from collections.abc import Iterable
from dataclasses import dataclass

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from rebooking.accounts import factor_rules, factors, passwords, roster, sessions, sso
from rebooking.accounts.sign_in import NewPasswordForm, Password
from rebooking.core import pages, veto
from rebooking.core.actors import Actor
from rebooking.core.approvers import DEFAULT_APPROVER_LIMIT, ApproverLimit
from rebooking.core.forms import Form
from rebooking.core.models import Appointment, Countdown, Invitation, PolicyChange, Role, Staff
from rebooking.core.pages import (
    StaffRequest,
    for_roles,
    paginate,
    refusing_resubmits,
    showing_refusals,
    to_sign_in,
)
from rebooking.core.policy import POLICY_VETO_WINDOW
from rebooking.core.policy_changes import Loosening

_LINK_STANDS = "If you did not keep the link, reset their sign-in for a new one."


class AddressForm(Form):
    email = forms.EmailField(label="E-mail address", max_length=254, required=False)


class InviteForm(AddressForm):
    username = forms.CharField(label="User name", max_length=40)
    name = forms.CharField(max_length=60, required=False)
    roles = forms.TypedMultipleChoiceField(choices=Role.choices, coerce=Role, required=False)
    limit = forms.CharField(max_length=40, required=False)


class RoleForm(Form):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=Role)
    limit = forms.CharField(max_length=40, required=False)
    take = forms.BooleanField(required=False)


@for_roles(Role.ADMIN)
def everyone(request: StaffRequest) -> HttpResponse:
    with showing_refusals(request) as reported:
        if request.method == "POST":
            form = InviteForm(request.POST).values()
            with refusing_resubmits(request, advice=_LINK_STANDS):
                staff, secret = roster.invite(**form, actor=Actor.signed_in(request))
            return _deliver(request, staff, secret)
    page = paginate(request, Staff.objects.order_by("-is_active", "username"), size=100)
    context = {
        "page": page,
        "people": summarise_all(page),
        "chosen": request.POST.getlist("roles"),
    }
    return render(
        request, "rebooking/accounts/staff.html", context | _choices(), status=reported.status
    )


@for_roles(Role.ADMIN)
def person(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff = get_object_or_404(Staff, pk=staff_id)
    context = {
        "person": summarise(staff),
        "may_change": Role.ADMIN in request.user.roles and staff != request.user,
    }
    return render(request, "rebooking/accounts/person.html", context | _choices())


@require_POST
@for_roles(Role.ADMIN)
def change_role(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff, actor = get_object_or_404(Staff, pk=staff_id), Actor.signed_in(request)
    with showing_refusals(request):
        form = RoleForm(request.POST).values()
        role = form["role"]
        if form["take"]:
            roster.dismiss(staff, role, actor=actor)
            messages.success(request, f"{staff} no longer has the role of {role.label}.")
        else:
            roster.give_role(staff, role, limit=form["limit"], actor=actor)
            when = "after the veto window" if role == Role.APPROVER else "from now"
            messages.success(request, f"{staff} has the role of {role.label} {when}.")
    return redirect("person", staff_id)


@require_POST
@for_roles(Role.ADMIN)
def start_over(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff, actor = get_object_or_404(Staff, pk=staff_id), Actor.signed_in(request)
    with showing_refusals(request):
        with refusing_resubmits(request, advice=_LINK_STANDS):
            secret = roster.start_over(staff, **AddressForm(request.POST).values(), actor=actor)
        return _deliver(request, staff, secret)
    return redirect("person", staff_id)


@require_POST
@for_roles(Role.ADMIN)
def reset_factor(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff = get_object_or_404(Staff, pk=staff_id)
    with showing_refusals(request):
        roster.reset_factor(staff, actor=Actor.signed_in(request))
        messages.success(request, f"{staff} is signed out, and can set up a new second factor.")
    return redirect("person", staff_id)


@require_POST
@for_roles(Role.ADMIN)
def deactivate(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff = get_object_or_404(Staff, pk=staff_id)
    with showing_refusals(request):
        roster.dismiss(staff, None, actor=Actor.signed_in(request))
        messages.success(request, f"{staff} is signed out, and cannot sign in again.")
    return redirect("person", staff_id)


def _deliver(request: StaffRequest, staff: Staff, secret: str) -> HttpResponse:
    link = pages.absolute_url(request, reverse("invitation", args=[secret]))
    if passwords.send_invitation(staff, link, sender=request.user):
        messages.success(request, f"The invitation has gone to {staff.email}.")
        return redirect("person", staff.pk)
    context = {
        "person": summarise(staff),
        "link": link,
        "mail_failed": settings.DESK_EMAIL_URL and staff.email,
    }
    return render(request, "rebooking/accounts/link.html", context)


def _choices() -> dict[str, object]:
    return {
        "roles": list(Role),
        "default_limit": DEFAULT_APPROVER_LIMIT.decimal,
        "window": POLICY_VETO_WINDOW.get(),
    }


class ChangePasswordForm(NewPasswordForm):
    present = Password("Present password")


@never_cache
def account(request: HttpRequest) -> HttpResponse:
    staff = request.user
    if not isinstance(staff, Staff):
        return to_sign_in(request)
    if request.method == "POST":
        with showing_refusals(request):
            passwords.change(staff, **ChangePasswordForm(request.POST).values())
            sessions.keep(request, staff)
            messages.success(request, "Your password is changed, and your other sessions ended.")
        return redirect("account")
    context = {"person": summarise(staff), "codes_left": factors.recovery_codes_left(staff)}
    return render(request, "rebooking/accounts/account.html", context)


@dataclass(frozen=True)
class AccountSummary:
    staff: Staff
    appointments: list[Appointment]
    invitation: Invitation | None
    has_factor: bool
    is_linked: bool
    naming: Countdown | None
    """Their wait to become an approver, or for a higher limit."""

    @property
    def ways_in(self) -> str:
        if self.is_linked:
            return settings.DESK_OIDC_NAME
        return "password" if self.staff.has_usable_password() else ""

    @property
    def lacks_a_factor(self) -> bool:
        needs_one = any(each.role in factor_rules.REQUIRED_OF for each in self.appointments)
        return (
            settings.DESK_REQUIRE_MFA and (needs_one or bool(self.naming)) and not self.has_factor
        )


def summarise(staff: Staff) -> AccountSummary:
    return summarise_all([staff])[0]


def summarise_all(people: Iterable[Staff]) -> list[AccountSummary]:
    people = list(people)
    appointments = list(Appointment.objects.filter(staff__in=people).order_by("role"))
    invitations = {each.staff_id: each for each in Invitation.objects.filter(staff__in=people)}
    with_factor = set(factor_rules.holders().values_list("pk", flat=True))
    linked = set(sso.accounts().filter(user__in=people).values_list("user", flat=True))
    waiting = _waiting_changes()
    return [
        AccountSummary(
            staff,
            appointments=[each for each in appointments if each.staff_id == staff.pk],
            invitation=invitations.get(staff.pk),
            has_factor=staff.pk in with_factor,
            is_linked=staff.pk in linked,
            naming=waiting.get(ApproverLimit.of(staff).name),
        )
        for staff in people
    ]


def _waiting_changes() -> dict[str, Countdown]:
    countdowns = {each.subject_id: each for each in veto.running().filter(use=Loosening.name)}
    changes = PolicyChange.objects.filter(pk__in=countdowns)
    return {change.name: countdowns[change.pk] for change in changes}

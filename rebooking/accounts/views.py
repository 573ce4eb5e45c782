"""The pages for accounts: each person's own, and the admin's pages for everyone else's."""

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

_RESUBMIT_ADVICE = "If you did not keep the link, reset their sign-in for a new one."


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


class ChangePasswordForm(NewPasswordForm):
    present = Password("Present password")


@dataclass(frozen=True)
class AccountSummary:
    """What the pages show about one person's account."""

    staff: Staff
    appointments: list[Appointment]
    invitation: Invitation | None
    has_factor: bool
    is_linked: bool
    veto_window: Countdown | None
    """The countdown to their becoming an approver, or to a higher limit."""

    @property
    def sign_in_method(self) -> str:
        if self.is_linked:
            return settings.DESK_OIDC_NAME
        return "password" if self.staff.has_usable_password() else ""

    @property
    def lacks_required_factor(self) -> bool:
        needs_one = any(
            appointment.role in factor_rules.REQUIRED_OF for appointment in self.appointments
        )
        return (
            settings.DESK_REQUIRE_MFA
            and (needs_one or bool(self.veto_window))
            and not self.has_factor
        )


@never_cache
def account(request: HttpRequest) -> HttpResponse:
    """Show a person their own account, and change their password.

    It needs no role, since a new approver has none until their veto window ends.
    """
    staff = request.user
    if not isinstance(staff, Staff):
        return to_sign_in(request)
    if request.method == "POST":
        with showing_refusals(request):
            passwords.change(staff, **ChangePasswordForm(request.POST).values())
            sessions.keep(request, staff)
            messages.success(request, "Your password is changed, and your other sessions ended.")
        return redirect("account")
    context = {"person": _summarise(staff), "codes_left": factors.recovery_codes_left(staff)}
    return render(request, "rebooking/accounts/account.html", context)


@for_roles(Role.ADMIN)
def staff_list(request: StaffRequest) -> HttpResponse:
    """List the staff, and invite someone new."""
    with showing_refusals(request) as reported:
        if request.method == "POST":
            form = InviteForm(request.POST).values()
            with refusing_resubmits(request, advice=_RESUBMIT_ADVICE):
                staff, secret = roster.invite(**form, actor=Actor.signed_in(request))
            return _deliver(request, staff, secret)
    page = paginate(request, Staff.objects.order_by("-is_active", "username"), size=100)
    context = {
        "page": page,
        "people": _summarise_all(page),
        "chosen": request.POST.getlist("roles"),
    }
    return render(
        request, "rebooking/accounts/staff.html", context | _choices(), status=reported.status
    )


@for_roles(Role.ADMIN)
def person(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff = get_object_or_404(Staff, pk=staff_id)
    context = {
        "person": _summarise(staff),
        "may_change": Role.ADMIN in request.user.roles and staff != request.user,
    }
    return render(request, "rebooking/accounts/person.html", context | _choices())


@require_POST
@for_roles(Role.ADMIN)
def change_role(request: StaffRequest, staff_id: int) -> HttpResponse:
    """Give a person a role, or take one away."""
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
    """Reset a person's sign-in, and deliver their new invitation."""
    staff, actor = get_object_or_404(Staff, pk=staff_id), Actor.signed_in(request)
    with showing_refusals(request):
        with refusing_resubmits(request, advice=_RESUBMIT_ADVICE):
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
    """E-mail an invitation link or, failing that, show it once to the admin."""
    link = pages.absolute_url(request, reverse("invitation", args=[secret]))
    if passwords.send_invitation(staff, link, sender=request.user):
        messages.success(request, f"The invitation has gone to {staff.email}.")
        return redirect("person", staff.pk)
    context = {
        "person": _summarise(staff),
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


def _summarise(staff: Staff) -> AccountSummary:
    return _summarise_all([staff])[0]


def _summarise_all(people: Iterable[Staff]) -> list[AccountSummary]:
    """Summarise any number of accounts in a fixed number of queries."""
    people = list(people)
    appointments = list(Appointment.objects.filter(staff__in=people).order_by("role"))
    invitations = {
        invitation.staff_id: invitation
        for invitation in Invitation.objects.filter(staff__in=people)
    }
    with_factor = set(factor_rules.holders().values_list("pk", flat=True))
    linked = set(sso.accounts().filter(user__in=people).values_list("user", flat=True))
    waiting = _waiting_changes()
    return [
        AccountSummary(
            staff,
            appointments=[
                appointment for appointment in appointments if appointment.staff_id == staff.pk
            ],
            invitation=invitations.get(staff.pk),
            has_factor=staff.pk in with_factor,
            is_linked=staff.pk in linked,
            veto_window=waiting.get(ApproverLimit.of(staff).name),
        )
        for staff in people
    ]


def _waiting_changes() -> dict[str, Countdown]:
    """Return the countdown of each policy change that is waiting, by its setting's name."""
    countdowns = {
        countdown.subject_id: countdown for countdown in veto.running().filter(use=Loosening.name)
    }
    changes = PolicyChange.objects.filter(pk__in=countdowns)
    return {change.name: countdowns[change.pk] for change in changes}

"""The admin's pages for staff."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from rebooking.accounts import invitations, links, roster, standing
from rebooking.accounts.staff import DEFAULT_APPROVER_LIMIT
from rebooking.core.actors import Actor
from rebooking.core.forms import Form
from rebooking.core.lists import page_of
from rebooking.core.models import Role, Staff
from rebooking.core.pages import StaffRequest, for_roles, reporting
from rebooking.core.policy import POLICY_VETO_WINDOW
from rebooking.core.resubmits import only_once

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
    with reporting(request) as reported:
        if request.method == "POST":
            form = InviteForm(request.POST).values()
            with only_once(request, advice=_LINK_STANDS):
                staff, secret = roster.invite(**form, actor=Actor.signed_in(request))
            return _deliver(request, staff, secret)
    page = page_of(request, Staff.objects.order_by("-is_active", "username"), size=100)
    context = {
        "page": page,
        "people": standing.of_all(page),
        "chosen": request.POST.getlist("roles"),
    }
    return render(
        request, "rebooking/accounts/staff.html", context | _choices(), status=reported.status
    )


@for_roles(Role.ADMIN)
def person(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff = get_object_or_404(Staff, pk=staff_id)
    context = {
        "person": standing.of(staff),
        "may_change": Role.ADMIN in request.user.roles and staff != request.user,
    }
    return render(request, "rebooking/accounts/person.html", context | _choices())


@require_POST
@for_roles(Role.ADMIN)
def change_role(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff, actor = get_object_or_404(Staff, pk=staff_id), Actor.signed_in(request)
    with reporting(request):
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
    with reporting(request):
        with only_once(request, advice=_LINK_STANDS):
            secret = roster.start_over(staff, **AddressForm(request.POST).values(), actor=actor)
        return _deliver(request, staff, secret)
    return redirect("person", staff_id)


@require_POST
@for_roles(Role.ADMIN)
def reset_factor(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff = get_object_or_404(Staff, pk=staff_id)
    with reporting(request):
        roster.reset_factor(staff, actor=Actor.signed_in(request))
        messages.success(request, f"{staff} is signed out, and can set up a new second factor.")
    return redirect("person", staff_id)


@require_POST
@for_roles(Role.ADMIN)
def deactivate(request: StaffRequest, staff_id: int) -> HttpResponse:
    staff = get_object_or_404(Staff, pk=staff_id)
    with reporting(request):
        roster.dismiss(staff, None, actor=Actor.signed_in(request))
        messages.success(request, f"{staff} is signed out, and cannot sign in again.")
    return redirect("person", staff_id)


def _deliver(request: StaffRequest, staff: Staff, secret: str) -> HttpResponse:
    link = links.absolute(request, reverse("invitation", args=[secret]))
    if invitations.send(staff, link, sender=request.user):
        messages.success(request, f"The invitation has gone to {staff.email}.")
        return redirect("person", staff.pk)
    context = {
        "person": standing.of(staff),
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

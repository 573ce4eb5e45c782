"""The pages for importing and exporting files."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST

from rebooking.bookings import flights, reports
from rebooking.core import events
from rebooking.core import forms as desk_forms
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from rebooking.core.tables import attachment
from rebooking.imports import exports, uploads
from rebooking.imports.options import ANSWER, OptionsForm
from rebooking.imports.report import REINSTATED, counted
from rebooking.imports.scanning import LAYOUTS
from rebooking.models.imports import Upload


class UploadForm(desk_forms.Form):
    kind = forms.ChoiceField(choices=Upload.Kind)
    file = desk_forms.UploadField(largest=uploads.MAX_UPLOAD_SIZE)


class SeatsForm(desk_forms.Form):
    seats = forms.IntegerField(min_value=0, max_value=reports.MAX_SEATS)


class ConfirmForm(desk_forms.Form):
    seen = forms.IntegerField(min_value=1, max_value=10**9)
    reinstate = forms.BooleanField(required=False)


@for_roles(*uploads.ROLES)
def uploads_page(request: StaffRequest) -> HttpResponse:
    """List uploads, or receive a new file."""
    if request.method == "POST":
        with showing_refusals(request):
            sent = UploadForm(request.POST, request.FILES).values()
            name, actor = request.FILES.getlist("file")[-1].name or "", Actor.signed_in(request)
            return redirect(uploads.receive(sent["kind"], name, sent["file"], actor=actor))
        return redirect("rebooking:imports")
    context = {
        "page": paginate(request, Upload.objects.select_related("uploaded_by").order_by("-id")),
        "uncounted": flights.uncounted().count(),
        "largest": uploads.MAX_UPLOAD_SIZE // 2**20,
        "may_import": _may_import(request),
    }
    return render(request, "rebooking/imports/list.html", context)


@for_roles(*uploads.ROLES)
def upload_page(request: StaffRequest, upload_id: int) -> HttpResponse:
    """Show an upload's progress or report, or confirm, recheck or discard it."""
    upload = get_object_or_404(Upload, pk=upload_id)
    if request.method == "POST":
        with showing_refusals(request):
            _act(request, upload)
        return redirect(upload)
    context = {
        "upload": upload,
        "report": upload.report,
        "may_act": _may_import(request) and upload.is_with_a_person,
        "may_import": _may_import(request),
        "reinstated": REINSTATED.find(upload.report.get("changes", ())),
        "answers": _answers(upload),
        **_columns(upload),
    }
    return render(request, "rebooking/imports/upload.html", context)


@require_POST
@for_roles(*uploads.ROLES)
def count_seats(request: StaffRequest) -> HttpResponse:
    """Give a number of free seats to every flight that has no count."""
    with showing_refusals(request):
        seats = SeatsForm(request.POST).values()["seats"]
        given = counted(flights.count_seats(seats, actor=Actor.signed_in(request)), "flight")
        messages.success(request, f"Set {counted(seats, 'free seat')} on {given}.")
    return redirect("rebooking:imports")


@require_GET
@for_roles(*uploads.ROLES)
def export(request: StaffRequest, kind: str) -> StreamingHttpResponse:
    with transaction.atomic():
        events.record(f"{kind}.exported", request.user, actor=Actor.signed_in(request))
    return attachment(f"{kind}.csv", exports.lines(kind))


def _act(request: StaffRequest, upload: Upload) -> None:
    """Handle a POST from an upload's page. Changed options get a new preview, never an import."""
    actor, posted = Actor.signed_in(request), request.POST
    if "discard" in posted:
        uploads.discard(upload, actor=actor)
        return
    names = OptionsForm.base_fields if upload.kind == Upload.Kind.FLIGHTS else ["date_order"]
    answers = filter(ANSWER.fullmatch, posted)
    options = {name: str(posted[name]) for name in (*names, *answers) if posted.get(name)}
    columns = _chosen_columns(request, upload)
    if "seen" in posted and (options, columns) == (upload.options, upload.columns):
        uploads.confirm(upload, **ConfirmForm(posted).values(), actor=actor)
        return
    uploads.check_again(upload, options, columns, actor=actor)
    if "seen" in posted:
        messages.info(request, "The options changed, so look at the new preview before importing.")


def _answers(upload: Upload) -> dict[str, str]:
    """Return by line the dates given so far, except for rows that are being asked about again."""
    asked = {str(question["line"]) for question in upload.report.get("questions", ())}
    found = ((ANSWER.fullmatch(name), day) for name, day in upload.options.items())
    return {name[1]: day for name, day in found if name and name[1] not in asked}


def _chosen_columns(request: StaffRequest, upload: Upload) -> dict[str, str]:
    """Return the columns chosen earlier, and any new choice that differs from the last preview."""
    used, chosen = upload.report.get("columns", {}), dict(upload.columns)
    for name in LAYOUTS[upload.kind].headers:
        header = request.POST.get(f"column-{name}")
        if header is not None and header != used.get(name, ""):
            if header and header not in upload.report.get("headers", ()):
                raise Invalid(f"That is not one of the file's columns, for {name}.")
            chosen[name] = header
    return chosen


def _columns(upload: Upload) -> dict[str, Any]:
    """Return the template context for choosing columns."""
    layout, used = LAYOUTS[upload.kind], upload.report.get("columns", {})
    choices = [
        {"field": name, "header": used.get(name, ""), "required": name in layout.required}
        for name in layout.headers
    ]
    shown = {*layout.required, *used, "status", "seats_free"}
    return {
        "main_columns": [choice for choice in choices if choice["field"] in shown],
        "other_columns": [choice for choice in choices if choice["field"] not in shown],
        "unused": [
            header for header in upload.report.get("headers", ()) if header not in used.values()
        ],
    }


def _may_import(request: StaffRequest) -> bool:
    return not request.user.roles.isdisjoint(uploads.ROLES)

"""The disruption report's page and spreadsheet, and a booking's case file."""

from datetime import timedelta

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from rebooking.core.actors import Actor
from rebooking.core.alerts import SUPERVISORS
from rebooking.core.pages import StaffRequest, for_roles, showing_refusals
from rebooking.models import Booking
from review.reporting import case_file, report, spreadsheet
from review.reporting.charts import Section
from review.reporting.period import Period
from review.reporting.tables import as_text

LARGE_DESK = 100_000
"""With more bookings than this, the page opens on the last week and not on everything."""

_PAGE = "review/reporting/report.html"


@require_safe
@for_roles(*SUPERVISORS)
def report_page(request: StaffRequest) -> HttpResponse:
    with showing_refusals(request) as page:
        made = report.build(_period(request))
        context = {
            "report": made,
            "first": str(made.period.first or ""),
            "last": str(made.period.last or ""),
            "selects": report.SELECTS,
            "made_at": as_text(made.made_at),
            "staff_time": as_text(made.staff_time),
            "sections": [Section(table) for table in made.tables],
        }
        return render(request, _PAGE, context)
    return _refused(request, page.status)


@require_safe
@for_roles(*SUPERVISORS)
def report_workbook(request: StaffRequest) -> HttpResponse:
    with showing_refusals(request) as page:
        period = _period(request)
        name = f"disruption-report-{period.first or 'start'}-to-{period.last or 'end'}.xlsx"
        return HttpResponse(
            spreadsheet.workbook(report.build(period)),
            content_type=spreadsheet.CONTENT_TYPE,
            headers={"Content-Disposition": content_disposition_header(True, name)},
        )
    return _refused(request, page.status)


def _period(request: StaffRequest) -> Period:
    if request.GET.keys().isdisjoint({"from", "to"}) and Booking.objects.count() > LARGE_DESK:
        return Period(timezone.localdate() - timedelta(days=7))
    return Period.parse(request.GET.get("from") or None, request.GET.get("to") or None)


def _refused(request: StaffRequest, status: int) -> HttpResponse:
    typed = {"first": request.GET.get("from", ""), "last": request.GET.get("to", "")}
    return render(request, _PAGE, typed, status=status)


@require_safe
@for_roles(*case_file.ROLES)
def case_file_page(request: StaffRequest, locator: str) -> HttpResponse:
    booking = get_object_or_404(Booking, locator=locator.upper())
    opened = case_file.open_for(booking, actor=Actor.signed_in(request))
    context = {"file": opened, "booking": opened.booking, "now": timezone.now()}
    return render(request, "review/reporting/case_file.html", context)

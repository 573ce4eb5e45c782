from django.http import HttpResponse
from django.shortcuts import render

from agent.language import loading, retrieval
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles

_NEAREST_SHOWN = 6


@for_roles(Role.LEAD)
def try_a_question(request: StaffRequest) -> HttpResponse:
    question = request.GET.get("q", "").strip()
    context: dict[str, object] = {"question": question, "fits_from": retrieval.FITS_FROM}
    if question:
        try:
            nearest = retrieval.closest(question, loading.embedder(), most=_NEAREST_SHOWN)
        except loading.Unavailable as error:
            return render(request, "agent/try.html", {**context, "problem": error}, status=503)
        found = [match for match in nearest[: retrieval.MOST_CITED] if match.fits]
        context |= {"found": found, "missed": nearest[len(found) :][: retrieval.MOST_CITED]}
    return render(request, "agent/try.html", context)

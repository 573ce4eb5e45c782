from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from agent.content import Content
from agent.models import Release, Rollout
from agent.releases import changes, costs, drafting, files, rollback, rollouts, startup
from agent.releases.forms import DraftForm, NoteForm
from agent.releases.progress import Progress
from agent.runtime import catalogue
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.lists import page_of
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles, reporting

WATCHERS = Topic.RELEASE.audience


@for_roles(*WATCHERS)
def releases(request: StaffRequest) -> HttpResponse:
    return _list(request)


@for_roles(*WATCHERS)
def release(request: StaffRequest, number: int) -> HttpResponse:
    live = catalogue.live_rollout()
    shown = get_object_or_404(Release, number=number)
    other = live.against if shown == live.release else live.release
    if name := request.GET.get("against"):
        with reporting(request):
            other = catalogue.find(name)
    context = {
        "release": shown,
        "live": live.release,
        "skills": shown.content.skills.items(),
        "other": other,
        "changes": changes.between(other.content, shown.content) if other else [],
        "costs": [_cost(each) for each in (shown, other) if each],
        "why_not": rollouts.why_not(shown),
        "obstacle": rollouts.obstacle(shown),
        "spells": shown.rollouts.select_related("began_by", "ended_by").order_by("-pk"),
        "restores": _restores() if shown == live.release else "",
    }
    return _page(request, "release", context)


@for_roles(*WATCHERS)
def rollout(request: StaffRequest, pk: int) -> HttpResponse:
    shown = get_object_or_404(Rollout, pk=pk, way=Rollout.Way.STEPS)
    context: dict[str, Any] = {"rollout": shown, "progress": Progress(shown)}
    if shown.state == Rollout.State.TRIAL:
        context["countdowns"] = list(filter(None, [rollouts.countdown(shown)]))
        context["next_percent"] = rollouts.next_percent(shown)
    return _page(request, "rollout", context | {"steps": rollouts.STEPS})


@for_roles(Role.ADMIN)
def draft(request: StaffRequest, number: int) -> HttpResponse:
    """Whatever is refused, the form comes back with everything that was typed."""
    catalogue.live()
    start = get_object_or_404(Release, number=number)
    form = DraftForm(request.POST if request.method == "POST" else None, start=start.content)
    if not form.is_bound:
        return _page(request, "draft", {"start": start, "form": form})
    try:
        return _save(request, form.content(), Release.Origin.BROWSER, start)
    except Refusal as refusal:
        messages.error(request, f"Not saved. {refusal}")
        context = {"start": start, "form": form, "opened": form.changed_data}
        return _page(request, "draft", context, status=refusal.status)


@require_POST
@for_roles(Role.ADMIN)
def upload(request: StaffRequest) -> HttpResponse:
    live = catalogue.live()
    sent = (
        (file.name or "", file.read(files.LARGEST_FILE + 1))
        for file in request.FILES.getlist("files")
    )
    try:
        return _save(request, files.parse(sent, over=live.content), Release.Origin.FILES, live)
    except Refusal as refusal:
        messages.error(request, f"Not saved. {refusal}")
        return _list(request, status=refusal.status)


@require_POST
@for_roles(Role.ADMIN)
def roll_out(request: StaffRequest, number: int) -> HttpResponse:
    chosen = get_object_or_404(Release, number=number)
    with reporting(request):
        return redirect(rollouts.begin(chosen, actor=Actor.signed_in(request)))
    return redirect(chosen)


@require_POST
@for_roles(*WATCHERS)
def roll_back(request: StaffRequest, pk: int) -> HttpResponse:
    chosen = get_object_or_404(Rollout, pk=pk)
    with reporting(request):
        rollback.roll_back(chosen, actor=Actor.signed_in(request))
        answering = f"{catalogue.live()} answers its conversations."
        messages.success(request, f"{chosen.release} is rolled back. {answering}")
    return redirect("agent:releases")


@require_POST
@for_roles(Role.ADMIN)
def switch(request: StaffRequest) -> HttpResponse:
    with reporting(request):
        live = startup.switch(actor=Actor.signed_in(request))
        messages.success(request, f"{live} is live, on {live.model}.")
    return redirect("agent:releases")


def _list(request: StaffRequest, status: int = 200) -> HttpResponse:
    live = catalogue.live_rollout()
    listed = Release.objects.defer("body").select_related("drafted_by").order_by("-number")
    context = {
        "live": live,
        "restores": _restores(),
        "trial": catalogue.trial(),
        "new_model": startup.model_waiting(),
        "may_switch": startup.may_switch(),
        "new_files": startup.files_waiting(),
        "page": page_of(request, listed.prefetch_related("rollouts")),
        "note": request.POST.get("note", ""),
    }
    return _page(request, "list", context, status=status)


def _save(
    request: StaffRequest, content: Content, origin: Release.Origin, start: Release
) -> HttpResponse:
    note = NoteForm(request.POST).values()["note"]
    saved, is_new = drafting.draft(
        content, origin=origin, note=note, actor=Actor.signed_in(request)
    )
    if saved == start:
        raise Invalid(f"Nothing differs from release {start.number}.")
    if is_new:
        messages.success(request, f"{saved} is drafted. No passenger meets it yet.")
    else:
        messages.info(request, f"{saved} has exactly this content already.")
    return redirect(saved)


def _restores() -> str:
    """What rolling the live release back would bring back, in words."""
    if (content := rollback.target()) is None:
        return ""
    known = Release.objects.filter(digest=content.digest).first()
    which = f"release {known.number}" if known else "the one before, with today's tools"
    return f"{which}, on {content.model}"


def _cost(of: Release) -> dict[str, Any]:
    cost = costs.per_round(of)
    figures = [costs.in_words(each) for each in (cost.uncached, cost.cached, cost.measured)]
    return {"release": of, "cost": cost, "figures": figures}


def _page(
    request: StaffRequest, name: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    roles = request.user.roles
    may = {"may_change": Role.ADMIN in roles, "may_roll_back": not roles.isdisjoint(WATCHERS)}
    return render(request, f"agent/releases/{name}.html", context | may, status=status)

"""Staff pages for listing, drafting, rolling out and rolling back releases."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from agent.models import Content, Release, Rollout
from agent.releases import drafting, rollouts, startup
from agent.releases.comparison import Progress
from agent.runtime import catalogue
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.forms import Form, MultilineField, ReasonForm
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals

WATCHERS = Topic.RELEASE.audience

_SETTINGS = (*drafting.NUMERIC_SETTINGS, "thinking")


def _textarea(label: str, *, rows: int, **options: Any) -> MultilineField:
    return MultilineField(
        label=label, required=False, widget=forms.Textarea({"rows": rows}), **options
    )


class NoteForm(Form):
    note = forms.CharField(label="What it is meant to change", required=False)


class DraftForm(NoteForm):
    """A release's content, starting from an existing one. `drafting` validates it."""

    model = forms.CharField()
    temperature = forms.FloatField(required=False)
    top_p = forms.FloatField(label="Top p", required=False)
    max_tokens = forms.IntegerField(label="Max tokens", required=False)
    seed = forms.IntegerField(required=False)
    thinking = forms.ChoiceField(
        choices=[("", "The model's own"), *((level, level) for level in drafting.THINKING)],
        required=False,
    )
    prompt = _textarea("System prompt", rows=22)
    spec = _textarea("Spec", rows=24)
    new_skill_name = forms.CharField(label="Name of a new skill", required=False)
    new_skill = _textarea("Text of a new skill", rows=6)

    def __init__(self, data: QueryDict | None, *, start: Content) -> None:
        initial = {"model": start.model, "prompt": start.prompt, "spec": start.spec}
        super().__init__(data, initial=initial | dict(start.settings), label_suffix="")
        self.start = start
        self.fields["tools"] = forms.MultipleChoiceField(
            choices=[(tool.name, tool.name) for tool in catalogue.shipped_tools()],
            initial=start.tool_names,
            widget=forms.CheckboxSelectMultiple,
            required=False,
        )
        for name, text in start.skills.items():
            self.fields[f"skill-{name}"] = _textarea(f"Skill {name}", rows=12, initial=text)

    def skill_fields(self) -> list[forms.BoundField]:
        return [self[f"skill-{name}"] for name in self.start.skills]

    def setting_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in _SETTINGS]

    def content(self) -> Content:
        typed = self.values()
        skills = {name: text for name in self.start.skills if (text := typed[f"skill-{name}"])}
        if typed["new_skill_name"] or typed["new_skill"]:
            if typed["new_skill_name"] in skills:
                raise Invalid(f"There is a skill called {typed['new_skill_name']} already.")
            skills[typed["new_skill_name"]] = typed["new_skill"]
        return Content(
            spec=typed["spec"],
            prompt=typed["prompt"],
            skills=skills,
            tools=catalogue.tools_named(typed["tools"]),
            model=typed["model"],
            settings={name: typed[name] for name in _SETTINGS if typed[name] not in (None, "")},
        )


@for_roles(*WATCHERS)
def releases(request: StaffRequest) -> HttpResponse:
    return _list(request)


@for_roles(*WATCHERS)
def release(request: StaffRequest, number: int) -> HttpResponse:
    """Show a release, with its differences from another and the cost of both."""
    live = catalogue.live_rollout()
    shown = get_object_or_404(Release, number=number)
    other = live.against if shown == live.release else live.release
    if name := request.GET.get("against"):
        with showing_refusals(request):
            other = catalogue.find(name)
    context = {
        "release": shown,
        "live": live.release,
        "skills": shown.content.skills.items(),
        "other": other,
        "changes": drafting.changes_between(other.content, shown.content) if other else [],
        "costs": [_cost(compared) for compared in (shown, other) if compared],
        "why_not": rollouts.why_not(shown),
        "obstacle": rollouts.obstacle(shown),
        "rollouts": shown.rollouts.select_related("began_by", "ended_by").order_by("-pk"),
        "restores": _describe_rollback_target() if shown == live.release else "",
    }
    return _page(request, "release", context)


@for_roles(*WATCHERS)
def rollout(request: StaffRequest, pk: int) -> HttpResponse:
    """Show a rollout's signals, and what its next step needs."""
    shown = get_object_or_404(Rollout, pk=pk, way=Rollout.Way.STEPS)
    context: dict[str, Any] = {"rollout": shown, "progress": Progress(shown)}
    if shown.state == Rollout.State.TRIAL:
        context["countdowns"] = list(filter(None, [rollouts.countdown(shown)]))
        context["next_percent"] = rollouts.next_percent(shown)
    return _page(request, "rollout", context | {"steps": rollouts.STEPS})


@for_roles(Role.ADMIN)
def draft(request: StaffRequest, number: int) -> HttpResponse:
    """Edit a copy of a release. If it is refused, the form comes back with all that was typed."""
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
    """Draft a release from uploaded files."""
    live = catalogue.live()
    sent = (
        (file.name or "", file.read(drafting.MAX_FILE_SIZE + 1))
        for file in request.FILES.getlist("files")
    )
    try:
        return _save(
            request, drafting.parse_files(sent, over=live.content), Release.Origin.FILES, live
        )
    except Refusal as refusal:
        messages.error(request, f"Not saved. {refusal}")
        return _list(request, status=refusal.status)


@require_POST
@for_roles(Role.ADMIN)
def roll_out(request: StaffRequest, number: int) -> HttpResponse:
    chosen = get_object_or_404(Release, number=number)
    with showing_refusals(request):
        return redirect(rollouts.begin(chosen, actor=Actor.signed_in(request)))
    return redirect(chosen)


@require_POST
@for_roles(*WATCHERS)
def roll_back(request: StaffRequest, pk: int) -> HttpResponse:
    chosen = get_object_or_404(Rollout, pk=pk)
    with showing_refusals(request):
        if not (reason := ReasonForm(request.POST).values()["reason"]):
            raise Invalid("Give a reason for rolling it back. Nothing changed.")
        rollouts.roll_back(chosen, reason=reason, actor=Actor.signed_in(request))
        answering = f"{catalogue.live()} answers its conversations."
        messages.success(request, f"{chosen.release} is rolled back. {answering}")
    return redirect("agent:releases")


@require_POST
@for_roles(Role.ADMIN)
def switch(request: StaffRequest) -> HttpResponse:
    """Switch to a changed DESK_MODEL at once, which is allowed only before go-live."""
    with showing_refusals(request):
        live = startup.switch(actor=Actor.signed_in(request))
        messages.success(request, f"{live} is live, on {live.model}.")
    return redirect("agent:releases")


def _list(request: StaffRequest, status: int = 200) -> HttpResponse:
    live = catalogue.live_rollout()
    listed = Release.objects.defer("body").select_related("drafted_by").order_by("-number")
    context = {
        "live": live,
        "restores": _describe_rollback_target(),
        "trial": catalogue.trial(),
        "new_model": startup.pending_model(),
        "may_switch": startup.may_switch(),
        "new_files": startup.pending_files(),
        "page": paginate(request, listed.prefetch_related("rollouts")),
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


def _describe_rollback_target() -> str:
    """Say which release a rollback of the live one would restore, or return ""."""
    if (content := rollouts.rollback_target()) is None:
        return ""
    known = Release.objects.filter(digest=content.digest).first()
    which = f"release {known.number}" if known else "the one before, with today's tools"
    return f"{which}, on {content.model}"


def _cost(of: Release) -> dict[str, Any]:
    cost = drafting.cost_per_round(of)
    figures = [
        drafting.format_dollars(dollars) for dollars in (cost.uncached, cost.cached, cost.measured)
    ]
    return {"release": of, "cost": cost, "figures": figures}


def _page(
    request: StaffRequest, name: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    roles = request.user.roles
    may = {"may_change": Role.ADMIN in roles, "may_roll_back": not roles.isdisjoint(WATCHERS)}
    return render(request, f"agent/releases/{name}.html", context | may, status=status)

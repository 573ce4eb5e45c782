"""Staff's pages for articles. Leads can change them, and other readers can only look."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal, Stale
from rebooking.core.forms import Form, MultilineField
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles, showing_refusals
from review import diffs
from review.articles import editing, markup
from review.models import MAX_ARTICLE_LENGTH, Article, ArticleVersion

READERS = (Role.REVIEWER, Role.LEAD, Role.ADMIN)

_ACTIONS = {
    "retire": (editing.retire, "Retired. The assistant no longer finds it."),
    "bring-back": (editing.bring_back, "Brought back. The assistant finds it again."),
    "check": (editing.mark_checked, "Marked as checked."),
}
ACTION_NAMES = "|".join(_ACTIONS)
_LIMITS = {"longest": f"{MAX_ARTICLE_LENGTH:,}", "most_files": markup.MAX_FILES}


class SeenForm(Form):
    seen = forms.IntegerField(label="The version that you saw")


class ArticleForm(Form):
    title = forms.CharField()
    text = MultilineField(strip=False)


@for_roles(*READERS)
def articles(request: StaffRequest) -> HttpResponse:
    """List every article's newest version, with retired ones last."""
    newest = ArticleVersion.newest_of_each().select_related("article", "written_by")
    listed = sorted(newest, key=lambda version: (version.article.retired, version.title.casefold()))
    to_check = sum(version.article.to_check and version.is_live for version in listed)
    return _render(request, "list", {"versions": listed, "to_check": to_check})


@for_roles(*READERS)
def version(request: StaffRequest, slug: str, number: int) -> HttpResponse:
    """Show one version of an article."""
    shown = get_object_or_404(ArticleVersion, article__slug=slug, number=number)
    return _render(
        request, "version", {**_version_context(shown), "html": markup.as_html(shown.text)}
    )


@for_roles(*READERS)
def what_changed(request: StaffRequest, slug: str, number: int) -> HttpResponse:
    """Show the diff between a version and the one before it."""
    shown = get_object_or_404(ArticleVersion, article__slug=slug, number=number)
    before = get_object_or_404(ArticleVersion, article__slug=slug, number=number - 1)
    diff = diffs.between(before.whole, shown.whole)
    return _render(request, "changes", {**_version_context(shown), "before": before, "diff": diff})


@for_roles(Role.LEAD)
def write(request: StaffRequest) -> HttpResponse:
    """Create an article."""
    actor = Actor.signed_in(request)
    return _editor(request, None, lambda content: editing.write(**content, actor=actor))


@for_roles(Role.LEAD)
def edit(request: StaffRequest, slug: str, number: int) -> HttpResponse:
    """Edit an article, starting from any of its versions.

    This is also how an old one is restored.
    """
    start = get_object_or_404(ArticleVersion, article__slug=slug, number=number)

    def save(content: dict[str, Any]) -> editing.Saved:
        seen = SeenForm(request.POST).values()["seen"]
        return editing.edit(start.article, **content, seen=seen, actor=Actor.signed_in(request))

    return _editor(request, start, save)


@require_POST
@for_roles(Role.LEAD)
def act(request: StaffRequest, slug: str, action: str) -> HttpResponse:
    """Retire an article, bring it back, or mark it as checked."""
    article = get_object_or_404(Article, slug=slug)
    change, done = _ACTIONS[action]
    with showing_refusals(request):
        change(article, **SeenForm(request.POST).values(), actor=Actor.signed_in(request))
        unchecked = Article.objects.filter(to_check=True, retired=False).order_by("slug")
        if action == "check" and (following := unchecked.first()):
            messages.success(request, f"“{article}” is checked. This is the next to check.")
            return redirect(following)
        messages.success(request, done)
    return redirect(article)


@require_POST
@for_roles(Role.LEAD)
def import_files(request: StaffRequest) -> HttpResponse:
    """Create or update articles from uploaded Markdown files."""
    files = [
        (file.name or "", file.read(markup.MAX_FILE_SIZE + 1))
        for file in request.FILES.getlist("files")
    ]
    with showing_refusals(request):
        saved = editing.import_all(markup.read_files(files), actor=Actor.signed_in(request))
        messages.success(request, " ".join(map(str, saved)))
    return redirect("review:articles")


def _editor(
    request: StaffRequest,
    start: ArticleVersion | None,
    save: Callable[[dict[str, Any]], editing.Saved],
) -> HttpResponse:
    """Show, preview or save the article form.

    After a refusal, it keeps everything that was typed.
    """
    if request.method != "POST":
        form = start and {"title": start.title, "text": start.text, "seen": start.article.latest}
        return _render(request, "edit", {"start": start, "form": form})
    context: dict[str, Any] = {"start": start, "form": request.POST.dict()}
    try:
        content = ArticleForm(request.POST).values()
        if "preview" in request.POST:
            context["html"] = markup.as_html(markup.clean_input(**content).text)
            return _render(request, "edit", context)
        saved = save(content)
    except Refusal as refusal:
        if start and isinstance(refusal, Stale):
            seen = start.article.versions.filter(number=SeenForm(request.POST).values()["seen"])
            before = seen.first() or start
            context["diff"] = diffs.between(before.whole, start.article.newest.whole)
        messages.error(request, f"Not saved. {refusal}")
        return _render(request, "edit", context, status=refusal.status)
    messages.success(request, str(saved))
    return redirect(saved.version)


def _version_context(shown: ArticleVersion) -> dict[str, Any]:
    history = shown.article.versions.select_related("written_by").defer("text").order_by("-number")
    return {"version": shown, "article": shown.article, "history": history}


def _render(
    request: StaffRequest, name: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    context = {**context, **_LIMITS, "may_change": Role.LEAD in request.user.roles}
    return render(request, f"review/articles/{name}.html", context, status=status)

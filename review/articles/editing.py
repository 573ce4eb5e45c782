"""Writing, editing, importing and retiring articles.

Each change reaches the assistant as soon as it commits, and drafts that relied on the old text are
written again. Where a function takes `seen`, that is the version number that the lead was looking
at, and the change is refused if there is a newer one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.db import connection, transaction

from rebooking.core import events, triggers
from rebooking.core.actors import COMMAND, Actor
from rebooking.core.errors import Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from review import drafts
from review.articles import markup
from review.articles.markup import ArticleInput, clean_input
from review.models import Article, ArticleVersion

MAX_LIVE = 200
"""Limited because every process that searches keeps all the live articles in memory."""

TRIGGERS = (
    *triggers.append_only("review_articleversion"),
    *triggers.never_deleted("review_article"),
    triggers.fixed_columns("review_article", "slug"),
)
"""Database triggers that keep every cited version as it was."""


@dataclass(frozen=True)
class Saved:
    """The result of a save: the article's newest version, and whether the save created it."""

    version: ArticleVersion
    changed: bool

    def __str__(self) -> str:
        return f"“{self.version.title}” {self.outcome}."

    @property
    def outcome(self) -> str:
        if not self.changed:
            outcome = "is unchanged"
        elif self.version.number == 1:
            outcome = "is new"
        else:
            outcome = f"is now at version {self.version.number}"
        return f"{outcome}, and stays retired" if self.version.article.retired else outcome


@transaction.atomic
def write(*, title: str, text: str, actor: Actor) -> Saved:
    """Create an article. Its slug comes from its title, and must be unused."""
    _begin(actor)
    content = clean_input(title, text)
    if taken := Article.objects.filter(slug=content.slug).first():
        raise Refusal(
            f"The article “{taken}”{', now retired,' if taken.retired else ''} has the name "
            f"“{content.slug}”. Edit that one, or choose another title."
        )
    return _save(content, ArticleVersion.Source.WRITTEN, actor)


@transaction.atomic
def edit(article: Article, *, title: str, text: str, seen: int, actor: Actor) -> Saved:
    """Save a new version of the article, unless nothing has changed."""
    _begin(actor)
    article.refresh_from_db()
    content = clean_input(title, text, name=article.slug)
    if content.digest != article.newest.digest:  # A form that is sent twice is not a conflict.
        _require_seen(article, seen)
    return _save(content, ArticleVersion.Source.WRITTEN, actor)


@transaction.atomic
def import_all(inputs: Sequence[ArticleInput], *, actor: Actor) -> list[Saved]:
    """Create or update articles from files: all of them, or none."""
    _begin(actor)
    try:
        return [_save(content, ArticleVersion.Source.IMPORTED, actor) for content in inputs]
    except Refusal as refusal:
        raise Refusal(f"{refusal} Nothing was imported.") from None


@transaction.atomic
def retire(article: Article, *, seen: int, actor: Actor) -> None:
    """Stop the assistant from using the article. Existing citations of it still open."""
    _begin(actor)
    _require_seen(article, seen)
    if Article.objects.filter(pk=article.pk, retired=False).update(retired=True):
        events.record("article.retired", article.newest, actor=actor)


@transaction.atomic
def bring_back(article: Article, *, seen: int, actor: Actor) -> None:
    """Make a retired article live again."""
    _begin(actor)
    _require_seen(article, seen)
    if Article.objects.filter(pk=article.pk, retired=True).update(retired=False):
        _require_room(article.newest)
        events.record("article.brought_back", article.newest, actor=actor)


@transaction.atomic
def mark_checked(article: Article, *, seen: int, actor: Actor) -> None:
    """Record that a lead has read a starter article, and that it is right for this airline."""
    _begin(actor)
    _require_seen(article, seen)
    if Article.objects.filter(pk=article.pk, to_check=True).update(to_check=False):
        events.record("article.checked", article.newest, actor=actor)


@transaction.atomic
def install_starter_articles(**_: Any) -> None:
    """Give a new desk the articles in `starter/`. Runs after every `migrate`.

    Articles are never deleted, so only a new desk has none. Like the default policy, they are not
    recorded as a change in the event log.
    """
    if Article._meta.db_table not in connection.introspection.table_names():
        return
    if Article.objects.exists():
        return
    articles = Article.objects.bulk_create(
        Article(slug=content.slug, to_check=True) for content in _starter_articles()
    )
    ArticleVersion.objects.bulk_create(
        ArticleVersion(
            article=article,
            number=1,
            title=content.title,
            text=content.text,
            digest=content.digest,
            source=ArticleVersion.Source.STARTER,
        )
        for article, content in zip(articles, _starter_articles(), strict=True)
    )


def _begin(actor: Actor) -> None:
    """Check the actor's role, take the articles' lock, and redraft after the commit."""
    if actor != COMMAND:
        actor.require(Role.LEAD)
    lock(Space.NAME, "articles")
    transaction.on_commit(drafts.redraft_after_article_change, robust=True)


def _require_seen(article: Article, seen: int) -> None:
    article.refresh_from_db()
    if article.latest != seen:
        raise Stale(f"Version {article.latest} was saved after you opened this page.")


def _save(content: ArticleInput, source: ArticleVersion.Source, actor: Actor) -> Saved:
    article, is_new = Article.objects.get_or_create(slug=content.slug)
    if not is_new:
        if article.newest.digest == content.digest:
            return Saved(article.newest, changed=False)
        article.latest += 1
        article.to_check = False
        article.save(update_fields=["latest", "to_check"])
    version = article.versions.create(
        number=article.latest,
        title=content.title,
        text=content.text,
        digest=content.digest,
        source=source,
        written_by=actor.staff,
    )
    if version.is_live:
        _require_room(version)
    events.record(f"article.{source}", version, actor=actor)
    return Saved(version, changed=True)


def _require_room(version: ArticleVersion) -> None:
    """Refuse a live version if another live article has its title, or too many are live."""
    others = ArticleVersion.live().exclude(pk=version.pk)
    # A repeated title is usually a second copy of a file, which would leave the old policy live
    # beside the new.
    if twin := others.filter(title__iexact=version.title).first():
        raise Refusal(
            f"The live article “{twin.article.slug}” already has the title “{twin.title}”. "
            "Change or retire that one, or choose another title."
        )
    if others.count() >= MAX_LIVE:
        raise Refusal(f"At most {MAX_LIVE} articles can be live. Retire one first.")


@cache
def _starter_articles() -> list[markup.ArticleInput]:
    return [markup.read_file(file.name, file.read_bytes()) for file in markup.STARTER_FILES]

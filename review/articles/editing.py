"""Every change to an article. Each takes effect for the assistant as it commits."""

# MERGED: The articles that a new desk begins with. Like default policy, they are not a logged
# MERGED: change.

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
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
"""Every process that searches keeps all the live articles in memory."""

TRIGGERS = (
    *triggers.append_only("review_articleversion"),
    *triggers.never_deleted("review_article"),
    triggers.fixed_columns("review_article", "slug"),
)


@dataclass(frozen=True)
class Saved:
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
    _begin(actor)
    words = clean_input(title, text)
    if taken := Article.objects.filter(slug=words.slug).first():
        raise Refusal(
            f"The article “{taken}”{', now retired,' if taken.retired else ''} has the name "
            f"“{words.slug}”. Edit that one, or choose another title."
        )
    return _save(words, ArticleVersion.Source.WRITTEN, actor)


@transaction.atomic
def edit(article: Article, *, title: str, text: str, seen: int, actor: Actor) -> Saved:
    _begin(actor)
    article.refresh_from_db()
    words = clean_input(title, text, name=article.slug)
    if words.digest != article.newest.digest:  # A form that is sent twice is not a conflict.
        _require_seen(article, seen)
    return _save(words, ArticleVersion.Source.WRITTEN, actor)


@transaction.atomic
def import_all(manuscripts: Sequence[ArticleInput], *, actor: Actor) -> list[Saved]:
    _begin(actor)
    try:
        return [_save(words, ArticleVersion.Source.IMPORTED, actor) for words in manuscripts]
    except Refusal as refusal:
        raise Refusal(f"{refusal} Nothing was imported.") from None


@transaction.atomic
def retire(article: Article, *, seen: int, actor: Actor) -> None:
    _begin(actor)
    _require_seen(article, seen)
    if Article.objects.filter(pk=article.pk, retired=False).update(retired=True):
        events.record("article.retired", article.newest, actor=actor)


@transaction.atomic
def bring_back(article: Article, *, seen: int, actor: Actor) -> None:
    _begin(actor)
    _require_seen(article, seen)
    if Article.objects.filter(pk=article.pk, retired=True).update(retired=False):
        _require_room(article.newest)
        events.record("article.brought_back", article.newest, actor=actor)


@transaction.atomic
def mark_checked(article: Article, *, seen: int, actor: Actor) -> None:
    """A lead has read the starter text, and it is right for this airline as it stands."""
    _begin(actor)
    _require_seen(article, seen)
    if Article.objects.filter(pk=article.pk, to_check=True).update(to_check=False):
        events.record("article.checked", article.newest, actor=actor)


def _begin(actor: Actor) -> None:
    if actor != COMMAND:
        actor.require(Role.LEAD)
    lock(Space.NAME, "articles")
    transaction.on_commit(drafts.redraft_after_article_change, robust=True)


def _require_seen(article: Article, seen: int) -> None:
    article.refresh_from_db()
    if article.latest != seen:
        raise Stale(f"Version {article.latest} was saved after you opened this page.")


def _save(words: ArticleInput, source: ArticleVersion.Source, actor: Actor) -> Saved:
    article, is_new = Article.objects.get_or_create(slug=words.slug)
    if not is_new:
        if article.newest.digest == words.digest:
            return Saved(article.newest, changed=False)
        article.latest += 1
        article.to_check = False
        article.save(update_fields=["latest", "to_check"])
    version = article.versions.create(
        number=article.latest,
        title=words.title,
        text=words.text,
        digest=words.digest,
        source=source,
        written_by=actor.staff,
    )
    if version.is_live:
        _require_room(version)
    events.record(f"article.{source}", version, actor=actor)
    return Saved(version, changed=True)


def _require_room(version: ArticleVersion) -> None:
    others = ArticleVersion.live().exclude(pk=version.pk)
    # Most often a second copy of a file, which would leave the old policy live beside the new.
    if twin := others.filter(title__iexact=version.title).first():
        raise Refusal(
            f"The live article “{twin.article.slug}” already has the title “{twin.title}”. "
            "Change or retire that one, or choose another title."
        )
    if others.count() >= MAX_LIVE:
        raise Refusal(f"At most {MAX_LIVE} articles can be live. Retire one first.")


@cache
def _starter_articles() -> list[markup.ArticleInput]:
    files = sorted((Path(__file__).parent / "starter").glob("*.md"))
    return [markup.read_file(file.name, file.read_bytes()) for file in files]


@transaction.atomic
def install_starter_articles(**_: Any) -> None:
    """Runs after every `migrate`. No article is ever deleted, so only a new desk has none."""
    if Article._meta.db_table not in connection.introspection.table_names():
        return
    if Article.objects.exists():
        return
    articles = Article.objects.bulk_create(
        Article(slug=words.slug, to_check=True) for words in _starter_articles()
    )
    ArticleVersion.objects.bulk_create(
        ArticleVersion(
            article=article,
            number=1,
            title=words.title,
            text=words.text,
            digest=words.digest,
            source=ArticleVersion.Source.STARTER,
        )
        for article, words in zip(articles, _starter_articles(), strict=True)
    )

"""The articles that a new desk begins with. Like default policy, they are not a logged change."""

from functools import cache
from pathlib import Path
from typing import Any

from django.db import connection, transaction

from review.articles import manuscripts
from review.models import Article, ArticleVersion


@cache
def _manuscripts() -> list[manuscripts.Manuscript]:
    files = sorted(Path(__file__).parent.glob("*.md"))
    return [manuscripts.read(file.name, file.read_bytes()) for file in files]


@transaction.atomic
def install(**_: Any) -> None:
    """Runs after every `migrate`. No article is ever deleted, so only a new desk has none."""
    if Article._meta.db_table not in connection.introspection.table_names():
        return
    if Article.objects.exists():
        return
    articles = Article.objects.bulk_create(
        Article(slug=words.slug, to_check=True) for words in _manuscripts()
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
        for article, words in zip(articles, _manuscripts(), strict=True)
    )

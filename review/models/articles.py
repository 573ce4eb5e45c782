import hashlib

from django.db import models
from django.db.models import F, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from rebooking.core.models import Staff

LONGEST_SLUG = 80
LONGEST_TITLE = 120
LONGEST_ARTICLE = 20_000


class Article(models.Model):
    """One topic of the airline's policy. It is never deleted, so that a citation always opens."""

    slug = models.SlugField(max_length=LONGEST_SLUG, unique=True)
    latest = models.PositiveIntegerField(default=1, help_text="The number of its newest version.")
    retired = models.BooleanField(default=False)
    to_check = models.BooleanField(default=False, help_text="Starter text that no lead has read.")

    def __str__(self) -> str:
        return self.newest.title

    def get_absolute_url(self) -> str:
        return reverse("review:article_version", args=[self.slug, self.latest])

    @property
    def newest(self) -> "ArticleVersion":
        return self.versions.get(number=self.latest)


class ArticleVersion(models.Model):
    """What an article said at one time. The database refuses to change it."""

    class Source(models.TextChoices):
        STARTER = "starter", "Starter text"
        WRITTEN = "written"
        IMPORTED = "imported"

    article = models.ForeignKey(Article, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    title = models.CharField(max_length=LONGEST_TITLE)
    text = models.TextField(help_text="Markdown, without the title.")
    digest = models.CharField(max_length=64, help_text="Of the title and the text.")
    source = models.CharField(max_length=16, choices=Source)
    written_by = models.ForeignKey(Staff, models.PROTECT, null=True, related_name="+")
    written_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["article", "number"], name="versions_in_order"),
            models.CheckConstraint(condition=Q(number__gte=1), name="versions_count_from_one"),
        ]

    def __str__(self) -> str:
        return f"{self.title}, version {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("review:article_version", args=[self.article.slug, self.number])

    @staticmethod
    def digest_of(title: str, text: str) -> str:
        return hashlib.sha256(f"{title}\n{text}".encode()).hexdigest()

    @classmethod
    def newest_of_each(cls) -> QuerySet["ArticleVersion"]:
        return cls.objects.filter(number=F("article__latest"))

    @classmethod
    def live(cls) -> QuerySet["ArticleVersion"]:
        """The only versions that may be retrieved or cited."""
        return cls.newest_of_each().filter(article__retired=False)

    @property
    def whole(self) -> str:
        return f"# {self.title}\n\n{self.text}"

    @property
    def is_newest(self) -> bool:
        return self.number == self.article.latest

    @property
    def is_live(self) -> bool:
        return self.is_newest and not self.article.retired

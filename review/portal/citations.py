"""The articles that a passenger may open: the very versions that replies to them rested on."""

from typing import Any

from review.models import ArticleVersion, Conversation, Message


def of(message: Message) -> list[dict[str, Any]]:
    """Each article once, however many of its passages were cited."""
    titles = {(each["slug"], each["version"]): each["title"] for each in message.citations}
    return [
        {"slug": slug, "version": version, "title": title}
        for (slug, version), title in titles.items()
    ]


def find(conversation: Conversation, slug: str, number: int) -> ArticleVersion | None:
    cited = (
        each
        for message in conversation.messages.only("citations", "conversation")
        for each in of(message)
    )
    if not any((each["slug"], each["version"]) == (slug, number) for each in cited):
        return None
    return ArticleVersion.objects.filter(article__slug=slug, number=number).first()

"""Drafting a release, which changes nothing for passengers."""

from agent.content import Content
from agent.models import Release
from agent.releases import checks
from agent.runtime import catalogue
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.models import Role

LONGEST_NOTE = 200


def draft(
    content: Content, *, origin: Release.Origin, note: str, actor: Actor
) -> tuple[Release, bool]:
    """The release, and whether it is new: the same content is always the same release."""
    catalogue.require(actor, Role.ADMIN)
    content, note = checks.whole(content), " ".join(note.split())
    if len(note) > LONGEST_NOTE:
        raise Invalid(f"The note has {len(note):,} characters. The most is {LONGEST_NOTE}.")
    note = note and checks.text(note, "The note")
    catalogue.live()
    is_new = not Release.objects.filter(digest=content.digest).exists()
    return catalogue.record(content, origin=origin, note=note, actor=actor), is_new

"""Whether a person must read a draft."""

from review.models import Draft


def why_reviewed(draft: Draft) -> Draft.Why | None:
    """None only if the oversight in force lets it go unread. That holds until the commit."""
    return Draft.Why.OUTPUT_GATE

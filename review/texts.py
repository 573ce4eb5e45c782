"""What any message must be: not empty, and not too long."""

from rebooking.core.errors import Invalid


def clean(text: str, *, longest: int) -> str:
    text = text.strip()
    if not any(character.isprintable() and not character.isspace() for character in text):
        raise Invalid("The message is empty.", code="empty_message")
    if len(text) > longest:
        raise Invalid(
            f"The message has {len(text):,} characters, and the most is {longest:,}.",
            code="message_too_long",
        )
    return text

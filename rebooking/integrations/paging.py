"""Lists come oldest first, a page at a time. Rows added meanwhile shift nothing."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from functools import cache
from typing import Any

from rest_framework import serializers

LONGEST_PAGE = 100


class Cursor(serializers.CharField):
    """The last id seen. DRF's own also carries an offset and a direction, and trusts all three."""

    def run_validation(self, data: Any = serializers.empty) -> int:
        text = super().run_validation(data)
        try:
            found = re.fullmatch(rb"after ([0-9]{1,18})", urlsafe_b64decode(f"{text}=="))
        except ValueError:
            found = None
        if not found:
            raise serializers.ValidationError("Follow the address in “next”, just as it is.")
        return int(found[1])


class PageIn(serializers.Serializer[Any]):
    """A list's query. Filters are further fields."""

    cursor = Cursor(max_length=40, required=False, help_text="As it stands in `next`.")
    limit = serializers.IntegerField(
        min_value=1, max_value=LONGEST_PAGE, default=LONGEST_PAGE, help_text="Rows to a page."
    )


class ByBookingIn(PageIn):
    """The query of a list whose rows each belong to a booking."""

    booking = serializers.CharField(max_length=40, required=False, help_text="Only this locator's.")

    def validate_booking(self, locator: str) -> str:
        return locator.upper()


def cursor_after(last_id: int) -> str:
    return urlsafe_b64encode(f"after {last_id}".encode()).decode().rstrip("=")


@cache
def page_of(row: type[serializers.Serializer[Any]]) -> type[serializers.Serializer[Any]]:
    members = {
        "next": serializers.URLField(allow_null=True, help_text="The next page, or null."),
        "results": row(many=True),
        "example": {"next": None, "results": [getattr(row, "example", {})]},
    }
    return type(f"{row.__name__.removesuffix('Out')}PageOut", (serializers.Serializer,), members)

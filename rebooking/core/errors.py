"""`Refusal` and its subclasses: the expected errors, whose messages can be shown to the user.

A function that raises one has changed nothing. `status` and `code` are what the API answers with.
"""

from datetime import timedelta


class Refusal(Exception):
    """The request is well formed, but the records do not allow it."""

    status = 409
    code = "refused"

    def __init__(self, message: str, *, code: str = "") -> None:
        super().__init__(message)
        self.code = code or self.code


class Invalid(Refusal):
    """The input is wrong."""

    status = 400
    code = "invalid"


class NotAllowed(Refusal):
    """The actor may not do this."""

    status = 403
    code = "not_allowed"


class NotFound(Refusal):
    """The record does not exist."""

    status = 404
    code = "not_found"


class Stale(Refusal):
    """The records have changed since the user last saw them."""

    code = "stale"


class Expired(Refusal):
    """A link, token or offer is no longer valid."""

    status = 410
    code = "expired"


class Throttled(Refusal):
    """There have been too many attempts. `wait` is how long until the next may be made."""

    status = 429
    code = "throttled"

    def __init__(
        self, message: str, *, code: str = "", wait: timedelta = timedelta(minutes=1)
    ) -> None:
        super().__init__(message, code=code)
        self.wait = wait

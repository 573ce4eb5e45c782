"""Refusals: the desk said no, changed nothing, and can tell the person why."""

from datetime import timedelta


class Refusal(Exception):
    """The request makes sense, but the records do not allow it."""

    status = 409
    code = "refused"

    def __init__(self, message: str, *, code: str = "") -> None:
        super().__init__(message)
        self.code = code or self.code


class Invalid(Refusal):
    status = 400
    code = "invalid"


class NotAllowed(Refusal):
    status = 403
    code = "not_allowed"


class NotFound(Refusal):
    status = 404
    code = "not_found"


class Stale(Refusal):
    """Things moved on after the person last looked."""

    code = "stale"


class Expired(Refusal):
    status = 410
    code = "expired"


class Throttled(Refusal):
    status = 429
    code = "throttled"

    def __init__(
        self, message: str, *, code: str = "", wait: timedelta = timedelta(minutes=1)
    ) -> None:
        super().__init__(message, code=code)
        self.wait = wait

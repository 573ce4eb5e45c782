"""Reading a mail server's refusal: whose fault it is, by its enhanced status code (RFC 3463).

The stage and the three-digit code say little, since servers answer 550 to a recipient for a quota,
a policy, a missing sign-in or a bad sender too.
"""

import re
from smtplib import SMTPDataError, SMTPRecipientsRefused

from django.utils.encoding import force_str

from review.models.passengers import Letter

_ENHANCED_CODE = re.compile(r"\s*#?[45]\.(\d{1,3}\.\d{1,3})\b")
_BAD_RECIPIENT = {
    "1.1",  # No such mailbox.
    "1.2",  # No such mail system.
    "1.3",  # Bad syntax.
    "1.4",  # Ambiguous.
    "1.6",  # Moved, with no forwarding address.
    "1.10",  # The domain takes no mail (RFC 7505).
    "2.1",  # Mailbox disabled.
}
_MAILBOX_FULL = "2.2"
_SAYS_NO_SUCH_USER = re.compile(
    r"(no such|unknown) (user|mailbox|recipient)|user unknown", re.IGNORECASE
)
_NO_ANSWER = "4.1"  # Microsoft 365 refuses a recipient whom it does not know with this.
_SAYS_THE_RECIPIENT = re.compile(r"recipient address rejected|mailbox unavailable", re.IGNORECASE)


def problem_of(error: SMTPRecipientsRefused | SMTPDataError) -> Letter.Problem:
    """In doubt it is the server's, since trying again loses nothing."""
    if isinstance(error, SMTPRecipientsRefused):
        [(code, reply)] = error.recipients.values()
        text = force_str(reply, errors="replace")
    else:
        code, text = error.smtp_code, force_str(error.smtp_error, errors="replace")
    if "sender" in text.lower().split():  # Some servers check the sender only at the recipient.
        return Letter.Problem.SERVER
    enhanced = _ENHANCED_CODE.match(text)
    if enhanced and enhanced[1] == _MAILBOX_FULL:
        return Letter.Problem.DEFERRED
    if enhanced[1] in _BAD_RECIPIENT if enhanced else _SAYS_NO_SUCH_USER.search(text):
        return Letter.Problem.BAD_ADDRESS if code >= 500 else Letter.Problem.DEFERRED
    is_vague = enhanced is None or enhanced[1] == _NO_ANSWER
    if is_vague and isinstance(error, SMTPRecipientsRefused) and _SAYS_THE_RECIPIENT.search(text):
        return Letter.Problem.DEFERRED
    return Letter.Problem.SERVER

"""Second factors: codes from an authenticator app (TOTP), and recovery codes for when it is lost.

allauth creates, stores and checks them. This module adds what allauth lacks. It counts guesses and
remembers used codes in the database, because allauth keeps both in Django's cache, which web
processes do not share. It also encrypts the stored secrets.
"""

from base64 import b32decode, urlsafe_b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.base.forms import AuthenticateForm
from allauth.mfa.models import Authenticator
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django import forms
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from rebooking.accounts import factor_rules
from rebooking.core import events, policy_changes, throttle
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.approvers import ApproverLimit
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.keyfiles import token_key
from rebooking.core.locks import Space, lock
from rebooking.core.models import Staff

BURST_LIMIT = throttle.Limit("codes", 5, timedelta(minutes=5))
DAILY_LIMIT = throttle.Limit("codes in a day", 30, timedelta(hours=24))

_APP, _RECOVERY = Authenticator.Type.TOTP, Authenticator.Type.RECOVERY_CODES
_ENCRYPTED_KEYS = {_APP: "secret", _RECOVERY: "seed"}
"""Which key of `Authenticator.data` holds each type's secret."""
_WRONG_CODE = "That code is not right."


class Code(forms.CharField):
    """A code of either kind. Only its digits count, since people copy the spaces too."""

    def __init__(self, *, required: bool = True) -> None:
        super().__init__(max_length=40, required=required)

    def clean(self, value: str | None) -> str:
        return "".join(digit for digit in super().clean(value) if digit in "0123456789")


class CodeForm(AuthenticateForm):  # type: ignore[misc]
    """allauth's check of a code, which here also uses the code up for every web process.

    Validate it inside `checking_code`. A wrong or used code raises Invalid.
    """

    code = Code()

    def clean_code(self) -> str:
        code: str = self.cleaned_data["code"]
        if not self.is_recovery_code:
            _use_app_code(self.user, code)
        try:
            super().clean_code()
        except forms.ValidationError:
            raise Invalid(_WRONG_CODE) from None
        return code

    @property
    def is_recovery_code(self) -> bool:
        return len(self.cleaned_data["code"]) == settings.MFA_RECOVERY_CODE_DIGITS

    def save(self) -> None:
        super().save()
        _encrypt_under_current_key(self.user)
        kind = _RECOVERY if self.is_recovery_code else _APP
        events.record(
            "staff.second_factor_passed", self.user, actor=Actor.of(self.user), by=kind.value
        )


class MFAAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    """Has allauth encrypt the secrets that it stores, and label the app's entry by user name."""

    def encrypt(self, text: str) -> str:
        return encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return decrypt(encrypted_text)

    def get_totp_label(self, user: Staff) -> str:
        return user.username


def is_enrolled(staff: Staff) -> bool:
    return bool(Authenticator.objects.filter(user=staff, type=_APP).exists())


def recovery_codes_left(staff: Staff) -> int:
    codes = Authenticator.objects.filter(user=staff, type=_RECOVERY).first()
    return settings.MFA_RECOVERY_CODE_COUNT - codes.data["used_mask"].bit_count() if codes else 0


@contextmanager
def checking_code(staff: Staff) -> Iterator[None]:
    """Run the block in a transaction under the account's lock, and count a failure as a guess."""
    key = f"{staff.pk} {staff.session_epoch}"  # With the epoch, a reset also lifts a lock-out.
    with throttle.limiting_guesses((DAILY_LIMIT, key), (BURST_LIMIT, key)), transaction.atomic():
        lock_account(staff)
        yield


@contextmanager
def enrolling(staff: Staff, *, secret: str, code: str, present_code: str) -> Iterator[None]:
    """Surround allauth's activation of a new app, which replaces any that the person has.

    `code` comes from the new app, and `present_code` from the old app or its recovery codes. The
    person's other sessions end. An approver who enrols late waits out a new veto window.
    """
    step = _time_step(secret, code)
    if step is None:
        raise Invalid("That is not the code for this key. Check the app, and the phone's clock.")
    with checking_code(staff):
        if is_enrolled(staff) and not CodeForm({"code": present_code}, user=staff).is_valid():
            raise Invalid(_WRONG_CODE)
        if factor_rules.is_privileged(staff):
            raise_alert(Topic.ACCESS, f"{staff} set up a second factor")
        if factor_rules.is_late(staff):
            why = "whose second factor was set up late"
            policy_changes.name_again(ApproverLimit.of(staff), why, actor=Actor.of(staff))
            del staff.roles  # It is cached.
        Authenticator.objects.filter(user=staff).delete()
        yield
        _save_last_step(Authenticator.objects.get(user=staff, type=_APP), step)
        staff.end_sessions()
        events.record("staff.second_factor_set_up", staff, actor=Actor.of(staff))


def remove(staff: Staff, *, actor: Actor) -> None:
    """Delete a person's second factor and end their sessions.

    The caller holds the policy lock, and restarts an approver's veto window.
    """
    if not Authenticator.objects.filter(user=staff).delete()[0]:
        raise Refusal(f"{staff} has no second factor.")
    staff.end_sessions()
    events.record("staff.second_factor_reset", staff, actor=actor)


def lock_account(staff: Staff) -> None:
    """Take the lock for changes to accounts. Raises Stale if this one was reset meanwhile."""
    lock(Space.POLICY, 0)
    if not Staff.objects.filter(pk=staff.pk, session_epoch=staff.session_epoch).exists():
        raise Stale("Your account has just been changed. Sign in again.")


def encrypt(text: str) -> str:
    """Encrypt a secret under the token key, which only the `web` process needs to have."""
    return _keys().encrypt(text.encode()).decode()


def decrypt(encrypted_text: str) -> str:
    """Decrypt a secret with the token key or the old one. Raises Refusal if neither fits."""
    try:
        return _keys().decrypt(encrypted_text).decode()
    except InvalidToken:
        raise Refusal(
            "Your second factor was stored under another DESK_TOKEN_KEY. Whoever runs the desk "
            "can give that key as DESK_OLD_TOKEN_KEY, or reset your second factor."
        ) from None


def _use_app_code(staff: Staff, code: str) -> None:
    """Record the code's time step, so that neither it nor an earlier code works again."""
    app = Authenticator.objects.get(user=staff, type=_APP)
    step = _time_step(decrypt(app.data["secret"]), code)
    if step is None:
        raise Invalid(_WRONG_CODE)
    if step <= app.data["last_step"]:
        raise Invalid("That code has been used. Wait for the next one.")
    _save_last_step(app, step)


def _save_last_step(app: Authenticator, step: int) -> None:
    app.data["last_step"] = step
    app.save(update_fields=["data"])


def _time_step(secret: str, code: str) -> int | None:
    """Return the number of the period near the present in which the app shows this code."""
    period, tolerance = settings.MFA_TOTP_PERIOD, settings.MFA_TOTP_TOLERANCE
    totp = TOTP(b32decode(secret), settings.MFA_TOTP_DIGITS, SHA1(), period)
    now = int(timezone.now().timestamp()) // period
    steps = range(now - tolerance, now + tolerance + 1)
    return next(
        (step for step in steps if constant_time_compare(code, totp.generate(step * period))), None
    )


def _encrypt_under_current_key(staff: Staff) -> None:
    """Move a person's secrets off DESK_OLD_TOKEN_KEY, so that the operator can retire it."""
    if settings.DESK_OLD_TOKEN_KEY:
        for authenticator in Authenticator.objects.filter(user=staff):
            key = _ENCRYPTED_KEYS[authenticator.type]
            authenticator.data[key] = encrypt(decrypt(authenticator.data[key]))
            authenticator.save(update_fields=["data"])


def _keys() -> MultiFernet:
    derived = (
        salted_hmac("second factors", "", key, algorithm="sha256").digest()
        for key in filter(None, [token_key(), settings.DESK_OLD_TOKEN_KEY])
    )
    return MultiFernet([Fernet(urlsafe_b64encode(key)) for key in derived])

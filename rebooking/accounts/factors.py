"""The second factor: codes from an authenticator app, and recovery codes for when it is lost.

allauth makes and stores them. It would count guesses and remember used codes in Django's cache,
which processes do not share, so both are kept in the database here.
"""

# MERGED: Second factors and refresh tokens are encrypted, under a key that only `web` need have.

from base64 import urlsafe_b64encode
from contextlib import AbstractContextManager
from datetime import timedelta

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal import auth as totp
from allauth.mfa.utils import decrypt, encrypt
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import transaction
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

IN_A_BURST = throttle.Limit("codes", 5, timedelta(minutes=5))
IN_A_DAY = throttle.Limit("codes in a day", 30, timedelta(hours=24))

_APP, _RECOVERY = Authenticator.Type.TOTP, Authenticator.Type.RECOVERY_CODES
_SEALED = {_APP: "secret", _RECOVERY: "seed"}


def has_one(staff: Staff) -> bool:
    return bool(Authenticator.objects.filter(user=staff, type=_APP).exists())


def recovery_codes_left(staff: Staff) -> int:
    codes = Authenticator.objects.filter(user=staff, type=_RECOVERY).first()
    return settings.MFA_RECOVERY_CODE_COUNT - codes.data["used_mask"].bit_count() if codes else 0


def enrol(staff: Staff, *, secret: str, code: str, present_code: str = "") -> list[str]:
    """Set up an app, in place of any other, and return the new recovery codes."""
    step = _step_of(secret, code)
    if step is None:
        raise Invalid("That is not the code for this key. Check the app, and the phone's clock.")
    with _guessing(staff), transaction.atomic():
        hold_still(staff)
        if has_one(staff):
            _spend(staff, present_code)
        if factor_rules.is_privileged(staff):
            raise_alert(Topic.ACCESS, f"{staff} set up a second factor")
        if factor_rules.is_late(staff):
            why = "whose second factor was set up late"
            policy_changes.name_again(ApproverLimit.of(staff), why, actor=Actor.of(staff))
            del staff.roles  # It is cached.
        Authenticator.objects.filter(user=staff).delete()
        Authenticator.objects.create(
            user=staff, type=_APP, data={"secret": encrypt(secret), "last_step": step}
        )
        staff.end_sessions()
        events.record("staff.second_factor_set_up", staff, actor=Actor.of(staff))
        return list(RecoveryCodes.activate(staff).generate_codes())


def check(staff: Staff, code: str) -> bool:
    """Use up a code of either kind, and return whether it was a recovery code."""
    with _guessing(staff), transaction.atomic():
        hold_still(staff)
        is_recovery = _spend(staff, code)
        _seal_under_the_present_key(staff)
        kind = _RECOVERY if is_recovery else _APP
        events.record("staff.second_factor_passed", staff, actor=Actor.of(staff), by=kind.value)
        return is_recovery


def forget(staff: Staff, *, actor: Actor) -> None:
    """The caller holds the policy lock, and sees to what this means for an approver."""
    if not Authenticator.objects.filter(user=staff).delete()[0]:
        raise Refusal(f"{staff} has no second factor.")
    staff.end_sessions()
    events.record("staff.second_factor_reset", staff, actor=actor)


def hold_still(staff: Staff) -> None:
    """Wait for any other change to an account, and refuse a request that a reset has overtaken."""
    lock(Space.POLICY, 0)
    if not Staff.objects.filter(pk=staff.pk, session_epoch=staff.session_epoch).exists():
        raise Stale("Your account has just been changed. Sign in again.")


def _guessing(staff: Staff) -> AbstractContextManager[None]:
    # By epoch, so that a reset also lifts a lock-out.
    key = f"{staff.pk} {staff.session_epoch}"
    return throttle.limiting_guesses((IN_A_DAY, key), (IN_A_BURST, key))


def _spend(staff: Staff, code: str) -> bool:
    theirs = {each.type: each for each in Authenticator.objects.filter(user=staff)}
    if not theirs:
        raise Stale("You have no second factor. Sign in again to set one up.")
    app = theirs[_APP]
    step = _step_of(decrypt(app.data["secret"]), code)
    if step is None:
        if RecoveryCodes(theirs[_RECOVERY]).validate_code(_digits(code)):
            return True
        raise Invalid("That code is not right.")
    if step <= app.data["last_step"]:
        raise Invalid("That code has been used. Wait for the next one.")
    app.data["last_step"] = step
    app.save(update_fields=["data"])
    return False


def _step_of(secret: str, code: str) -> int | None:
    for step in totp.yield_hotp_counters_from_time():
        expected = totp.format_hotp_value(totp.hotp_value(secret, step))
        if constant_time_compare(_digits(code), expected):
            return int(step)
    return None


def _digits(code: str) -> str:
    return "".join(each for each in code if each in "0123456789")


def _seal_under_the_present_key(staff: Staff) -> None:
    if settings.DESK_OLD_TOKEN_KEY:
        for each in Authenticator.objects.filter(user=staff):
            field = _SEALED[each.type]
            each.data[field] = encrypt(decrypt(each.data[field]))
            each.save(update_fields=["data"])


class MFAAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    def encrypt(self, text: str) -> str:
        return _keys().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return _keys().decrypt(encrypted_text).decode()
        except InvalidToken:
            raise Refusal(
                "Your second factor was stored under another DESK_TOKEN_KEY. Whoever runs the desk "
                "can give that key as DESK_OLD_TOKEN_KEY, or reset your second factor."
            ) from None

    def get_totp_label(self, user: Staff) -> str:
        return user.username


def _keys() -> MultiFernet:
    derived = (
        salted_hmac("second factors", "", key, algorithm="sha256").digest()
        for key in filter(None, [token_key(), settings.DESK_OLD_TOKEN_KEY])
    )
    return MultiFernet([Fernet(urlsafe_b64encode(key)) for key in derived])

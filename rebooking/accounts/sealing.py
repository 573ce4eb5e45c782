"""Second factors and refresh tokens are encrypted, under a key that only `web` need have."""

from base64 import urlsafe_b64encode

from allauth.mfa.adapter import DefaultMFAAdapter
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from rebooking.core.errors import Refusal
from rebooking.core.keyfiles import token_key
from rebooking.core.models import Staff


class Adapter(DefaultMFAAdapter):  # type: ignore[misc]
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

from datetime import timedelta
from typing import Any

from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import ValidationError

from rebooking.core import throttle
from rebooking.core.errors import Throttled

PER_NAME = throttle.Limit("sign-in name", 10, timedelta(minutes=15))
PER_ADDRESS = throttle.Limit("sign-in address", 50, timedelta(minutes=15))


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That user name and password do not match.",
    }

    def clean(self) -> dict[str, Any]:
        name = self.cleaned_data.get("username", "").casefold()
        address = self.request.META.get("REMOTE_ADDR", "") if self.request else ""
        try:
            with throttle.guessing((PER_NAME, name), (PER_ADDRESS, address)):
                return super().clean()
        except Throttled as refusal:
            raise ValidationError(str(refusal)) from None

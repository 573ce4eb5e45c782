"""Endpoints' secrets, which are derived and never stored.

They come from the token key, which neither a copy of the database nor an agent worker has. An
endpoint's seal comes from it too, so one that was written straight into the database, or whose
address was altered there, is sent nothing.
"""

import base64
import secrets

from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac
from standardwebhooks.webhooks import Webhook

from rebooking.core.keyfiles import token_key
from rebooking.core.models.integrations import WebhookEndpoint


def renew(endpoint: WebhookEndpoint) -> str:
    """Give the endpoint a new secret, and return it. The caller saves the endpoint."""
    endpoint.salt = secrets.token_hex(16)
    endpoint.seal = _derive("seal", endpoint, endpoint.salt).hex()
    return f"whsec_{base64.b64encode(_derive('secret', endpoint, endpoint.salt)).decode()}"


def can_sign(endpoint: WebhookEndpoint) -> bool:
    return constant_time_compare(endpoint.seal, _derive("seal", endpoint, endpoint.salt).hex())


def headers(endpoint: WebhookEndpoint, key: str, body: str) -> dict[str, str]:
    now = timezone.now()
    salts = [endpoint.salt, endpoint.old_salt] if endpoint.has_two_secrets else [endpoint.salt]
    signers = (Webhook(_derive("secret", endpoint, salt)) for salt in salts)
    return {
        "webhook-id": key,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signer.sign(key, now, body) for signer in signers),
    }


def _derive(purpose: str, endpoint: WebhookEndpoint, salt: str) -> bytes:
    signed = f"{salt} {endpoint.url}"
    return salted_hmac(f"webhook {purpose}", signed, token_key(), algorithm="sha256").digest()

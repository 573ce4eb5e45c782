from django.db.models import Model
from django.utils.crypto import salted_hmac


def picks(record: Model, *, percent: int) -> bool:
    """The same answer each time for one record, which nobody can foresee without the secret key."""
    digest = salted_hmac(f"sample of {record._meta.label}", str(record.pk), algorithm="sha256")
    return int.from_bytes(digest.digest()) % 100 < percent

"""What moves the money. With `external` the desk calls nothing: the airline's system collects."""

from dataclasses import dataclass
from typing import Protocol

from approvals.models import Payout

EXTERNAL = "external"


@dataclass(frozen=True)
class Outcome:
    paid: bool
    reference: str = ""
    failure: str = ""


class Gateway(Protocol):
    def pay(self, payout: Payout) -> Outcome:
        """Pay at most once for `payout.key`, however often asked. Raise if unsure of it."""


class Sandbox:
    """Pays nobody."""

    def pay(self, payout: Payout) -> Outcome:
        return Outcome(paid=True, reference=f"sandbox-{payout.key.hex[:12]}")


GATEWAYS: dict[str, Gateway] = {"sandbox": Sandbox()}

from dataclasses import dataclass
from typing import Protocol

from approvals.models import Payout


class Unknown(Exception):
    """The gateway gave no usable answer. The money may or may not have moved."""


@dataclass(frozen=True)
class Conflict:
    """A sign, on the payment to be refunded, that the passenger has had money back already."""

    reference: str
    says: str
    payout_key: str = ""

    @property
    def key(self) -> str:
        return self.key_of(self.reference)

    @staticmethod
    def key_of(reference: str) -> str:
        return f"stripe {reference}"


@dataclass(frozen=True)
class Outcome:
    paid: bool
    reference: str = ""
    failure: str = ""
    conflicts: tuple[Conflict, ...] = ()


@dataclass(frozen=True)
class Pending:
    """The gateway has it, and will say later."""

    reference: str


class Gateway(Protocol):
    def pay(self, payout: Payout) -> Outcome | Pending:
        """Raises Unknown."""

    def look_up(self, payout: Payout) -> Outcome | Pending | None:
        """What became of an earlier try, or None if none arrived. Raises Unknown."""

"""What passes between the desk and the process that plays cases."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from agent.models.evaluations import Outcome as Outcome


class Wanted(NamedTuple):
    release: str
    case: str
    trial: int


@dataclass(kw_only=True)
class Play:
    """One release's one try at one case."""

    release: str
    case: str
    trial: int
    outcome: str = Outcome.PASSED
    faults: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    """The spec sections of the invariants that it broke."""
    behaviour: list[str] = field(default_factory=list)
    """What each turn did, without its wording, so that two releases can be compared."""
    transcript: list[list[str]] = field(default_factory=list)
    """Pairs of who and what."""
    tokens: int = 0
    microdollars: int | None = 0
    """None if the model's price is not known."""

    def without_its_words(self) -> Self:
        """All that may be shown of a held-out case. Faults quote it, unless the model was down."""
        faults = self.faults if self.outcome == Outcome.OUTAGE else []
        return replace(self, faults=faults, transcript=[])

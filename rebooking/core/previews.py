"""What a change to a limit would have done. The app that applies the limit supplies the sums."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from rebooking.core.money import Money
from rebooking.core.policy_kinds import Setting

LOOKS_BACK = timedelta(days=30)


@dataclass
class Share:
    count: int = 0
    cents: int = 0

    def add(self, cents: int) -> None:
        self.count += 1
        self.cents += cents

    @property
    def total(self) -> Money:
        return Money(self.cents)


Replay = Callable[[Setting, int], dict[str, Share]]
"""How recent requests would have been shared out, had the setting had this value."""

replays: dict[str, Replay] = {}


def register(replay: Replay, *settings: Setting) -> None:
    replays.update(dict.fromkeys((setting.name for setting in settings), replay))


def compare(setting: Setting, value: int) -> list[tuple[str, Share, Share]]:
    replay = replays[setting.name]
    before, after = replay(setting, setting.stored()), replay(setting, value)
    return [(outcome, before[outcome], after[outcome]) for outcome in before]

"""Policy for the link to the reservation system."""

from rebooking.core.policy_kinds import Duration, Looser, Setting, Switch


class Patience(Duration):
    """A length of time that may be `off`, which counts as longer than any other."""

    OFF = 2**40

    def read(self, text: str) -> int:
        return self.OFF if text.strip().lower() == "off" else super().read(text)

    def write(self, value: int) -> str:
        return "off" if value == self.OFF else super().write(value)

    def say(self, value: int) -> str:
        return "off" if value == self.OFF else super().say(value)


CONFIRM_CHANGES = Switch(
    name="confirm_changes",
    label="Wait for confirmation of changes",
    help="New flights are booked, and fares paid back, only once the reservation system confirms.",
    default="off",
    least="off",
    most="on",
    looser=Looser.WHEN_LOWER,
)
CONFIRM_WITHIN = Duration(
    name="confirm_within",
    label="Time to confirm a change",
    help="A change that is neither confirmed nor refused by then goes to staff.",
    default="5m",
    least="1s",
    most="24h",
    looser=Looser.NEVER,
)
FEED_STALE_AFTER = Patience(
    name="feed_stale_after",
    label="Feed is stale after",
    help="With no word for this long, offers and automatic payouts wait. Write off for never.",
    default="6h",
    least="1m",
    most="off",
    looser=Looser.WHEN_HIGHER,
)

GROUPS: dict[str, tuple[Setting, ...]] = {
    "The reservation system": (CONFIRM_CHANGES, CONFIRM_WITHIN, FEED_STALE_AFTER)
}

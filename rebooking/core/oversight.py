"""Policy for the move between Output Gate and Periodic."""

from rebooking.core.policy_kinds import Count, Dollars, Duration, Looser, Percent, Setting


class _LookBack(Duration):
    def loosens(self, old: int, new: int) -> bool:
        """A shorter one forgets misses, and a longer one dilutes them."""
        return new != old


PERIODIC_FROM_DAY = Count(
    name="periodic_from_day",
    label="First day for Periodic",
    help="Whole days from the desk's first review until less review can be earned.",
    default="30",
    least="0",
    most="3650",
    looser=Looser.WHEN_LOWER,
)
FIRST_PASS_THRESHOLD = Percent(
    name="first_pass_threshold",
    label="First-pass validation needed",
    help="The share of reviewed replies sent unchanged that earns Periodic, and keeps it.",
    default="92%",
    least="50%",
    most="100%",
    looser=Looser.WHEN_LOWER,
)
FIRST_PASS_WINDOW = _LookBack(
    name="first_pass_window",
    label="Window for first-pass validation",
    help="How far back reviews count. Any change waits, since either way it could hide misses.",
    default="7d",
    least="1h",
    most="90d",
    looser=Looser.WHEN_HIGHER,
)
PERIODIC_REVIEWS = Count(
    name="periodic_reviews",
    label="Reviews needed for Periodic",
    help="Of the current release, within that window.",
    default="200",
    least="1",
    most="1000000",
    looser=Looser.WHEN_LOWER,
)
REVIEW_SAMPLE = Percent(
    name="review_sample",
    label="Sample under Periodic",
    help="Picked at random, besides every retry, escalation and offer of money.",
    default="10%",
    least="1%",
    most="100%",
    looser=Looser.WHEN_LOWER,
)
LONGEST_SAMPLE_WAIT = Duration(
    name="longest_sample_wait",
    label="Longest wait for a sampled reply",
    help="Periodic ends if one has gone unread for this long.",
    default="2h",
    least="1m",
    most="7d",
    looser=Looser.WHEN_HIGHER,
)
PERIODIC_PAUSE = Duration(
    name="periodic_pause",
    label="Pause after people refuse Periodic",
    help="How long the desk waits to ask again after a veto, or a return that someone ordered.",
    default="7d",
    least="1m",
    most="365d",
    looser=Looser.WHEN_LOWER,
)
SECOND_LOOK_SAMPLE = Percent(
    name="second_look_sample",
    label="Reviews that a lead looks at again",
    help="Picked at random. 5% is one in twenty.",
    default="5%",
    least="0%",
    most="100%",
    looser=Looser.WHEN_LOWER,
)
REVIEWER_HOURLY_RATE = Dollars(
    name="reviewer_hourly_rate",
    label="Cost of a reviewer's hour",
    help="Used only for the cost per resolved conversation.",
    default="30",
    least="0",
    most="1000",
    looser=Looser.NEVER,
)

GROUPS: dict[str, tuple[Setting, ...]] = {
    "Oversight": (
        PERIODIC_FROM_DAY,
        FIRST_PASS_THRESHOLD,
        FIRST_PASS_WINDOW,
        PERIODIC_REVIEWS,
        REVIEW_SAMPLE,
        LONGEST_SAMPLE_WAIT,
        PERIODIC_PAUSE,
        SECOND_LOOK_SAMPLE,
        REVIEWER_HOURLY_RATE,
    )
}

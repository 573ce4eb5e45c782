"""Policy for the storm profile and for launches."""

from rebooking.core.policy_kinds import Count, Dollars, Duration, Looser, Setting, raised_in_a_storm

STORM_DAILY_CAP = Dollars(
    name="storm_daily_cap",
    label="Daily cap in a storm",
    help="Takes the place of the daily cap while the storm profile is on, if it is higher.",
    default="0",
    least="0",
    most="100000000",
    looser=Looser.WHEN_HIGHER,
)
STORM_RELEASE_CAP = Dollars(
    name="storm_release_cap",
    label="Daily cap per release in a storm",
    help="Takes the place of the daily cap per release in a storm, if it is higher.",
    default="0",
    least="0",
    most="100000000",
    looser=Looser.WHEN_HIGHER,
)
STORM_SCARCE_SEATS = Count(
    name="storm_scarce_seats",
    label="Scarce seats in a storm",
    help="The higher it is, the fewer second choices are held while the storm profile is on.",
    default="20",
    least="0",
    most="500",
    looser=Looser.NEVER,
)
LONGEST_STORM_PROFILE = Duration(
    name="longest_storm_profile",
    label="Longest storm profile",
    help="A lead can switch the storm profile on for this long at most. Then it ends by itself.",
    default="24h",
    least="0s",
    most="7d",
    looser=Looser.WHEN_HIGHER,
)
PLAN_HORIZON = Duration(
    name="plan_horizon",
    label="Longest delay in a plan",
    help="A recovery plan offers no flight that arrives more than this much later than booked.",
    default="48h",
    least="1h",
    most="71h",
    looser=Looser.NEVER,
)
LAUNCH_OFFER_TIME = Duration(
    name="launch_offer_time",
    label="Time to accept a launched offer",
    help="By day, unless the lead says otherwise. At night, offers last until 10 am.",
    default="2h",
    least="1m",
    most="48h",
    looser=Looser.NEVER,
)

raised_in_a_storm.update(
    daily_cap=STORM_DAILY_CAP, release_cap=STORM_RELEASE_CAP, scarce_seats=STORM_SCARCE_SEATS
)

GROUPS: dict[str, tuple[Setting, ...]] = {
    "The storm profile": (
        STORM_DAILY_CAP,
        STORM_RELEASE_CAP,
        STORM_SCARCE_SEATS,
        LONGEST_STORM_PROFILE,
    ),
    "Recovery plans": (PLAN_HORIZON, LAUNCH_OFFER_TIME),
}

"""Policy for staff's sessions."""

from rebooking.core.policy_kinds import Duration, Looser, Setting

STAFF_IDLE_TIME = Duration(
    name="staff_idle_time",
    label="Idle time before sign-out",
    help="Staff who do nothing for this long sign in again, even on a page that refreshes.",
    default="30m",
    least="5m",
    most="12h",
    looser=Looser.WHEN_HIGHER,
)

GROUPS: dict[str, tuple[Setting, ...]] = {"Signing in": (STAFF_IDLE_TIME,)}

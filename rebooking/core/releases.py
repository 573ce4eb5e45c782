"""Policy for rolling releases out."""

from rebooking.core.policy_kinds import Count, Duration, Looser, Setting

ROLLOUT_STEP_TIME = Duration(
    name="rollout_step_time",
    label="Time at each rollout step",
    help="How long a release stays at 10% of new conversations, and then at 50%.",
    default="48h",
    least="0s",
    most="30d",
    looser=Looser.WHEN_LOWER,
)
ROLLOUT_REVIEWS = Count(
    name="rollout_reviews",
    label="Reviews for each rollout step",
    help="Of the new release's replies, and as many of the live one's to compare them with.",
    default="50",
    least="5",
    most="100000",
    looser=Looser.WHEN_LOWER,
)
ROLLOUT_VETO_WINDOW = Duration(
    name="rollout_veto_window",
    label="Veto window for a rollout step",
    help="How long leads and admins have to stop a release from reaching more passengers.",
    default="1h",
    least="0s",
    most="7d",
    looser=Looser.WHEN_LOWER,
)
RELEASE_KEPT_FOR = Duration(
    name="release_kept_for",
    label="A quiet conversation keeps a replaced release for",
    help="If the passenger writes again after longer than this, the live release answers.",
    default="14d",
    least="1h",
    most="365d",
    looser=Looser.NEVER,
)

GROUPS: dict[str, tuple[Setting, ...]] = {
    "Releases": (ROLLOUT_STEP_TIME, ROLLOUT_REVIEWS, ROLLOUT_VETO_WINDOW, RELEASE_KEPT_FOR)
}

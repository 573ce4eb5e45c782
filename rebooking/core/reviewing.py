"""Policy for the review queue."""

from rebooking.core.policy_kinds import Duration, Looser, Setting

UNDO_TIME = Duration(
    name="undo_time",
    label="Time to undo",
    help="How long a reviewer's decision waits before it is carried out.",
    default="4s",
    least="0s",
    most="1m",
    looser=Looser.NEVER,
)
CLAIM_TIME = Duration(
    name="claim_time",
    label="Hold on a draft",
    help="A draft returns to the queue when its reviewer has been quiet for this long.",
    default="2m",
    least="10s",
    most="1h",
    looser=Looser.NEVER,
)
IMMINENT_WITHIN = Duration(
    name="imminent_within",
    label="Imminent departure",
    help="Work goes to the front when a flight that it concerns leaves within this time.",
    default="3h",
    least="0s",
    most="48h",
    looser=Looser.NEVER,
)

GROUPS: dict[str, tuple[Setting, ...]] = {"Reviewing": (UNDO_TIME, CLAIM_TIME, IMMINENT_WITHIN)}

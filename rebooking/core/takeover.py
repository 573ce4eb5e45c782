"""Policy for conversations that are with people."""

from rebooking.core.policy_kinds import Duration, Looser, Setting

OWNER_QUIET_TIME = Duration(
    name="owner_quiet_time",
    label="Hold on a conversation",
    help="An unanswered conversation returns to the pool when its owner has been quiet this long.",
    default="10m",
    least="1m",
    most="8h",
    looser=Looser.NEVER,
)
ESCALATE_AFTER = Duration(
    name="escalate_after",
    label="Wait before a lead is told",
    help="Leads are alerted when a passenger has waited this long for a person to answer.",
    default="20m",
    least="1m",
    most="24h",
    looser=Looser.NEVER,
)

GROUPS: dict[str, tuple[Setting, ...]] = {"The inbox": (OWNER_QUIET_TIME, ESCALATE_AFTER)}

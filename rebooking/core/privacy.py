"""How long passengers' words are kept."""

from rebooking.core.policy_kinds import Duration, Looser, Setting

CONVERSATION_RETENTION = Duration(
    name="conversation_retention",
    label="Keep conversations for",
    help="From their last activity. Then their words and traces are erased for good.",
    default="90d",
    least="7d",
    most="3650d",
    looser=Looser.WHEN_LOWER,  # Shortening it destroys evidence, and cannot be undone.
)

GROUPS: dict[str, tuple[Setting, ...]] = {"Privacy": (CONVERSATION_RETENTION,)}

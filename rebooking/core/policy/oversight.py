"""Policy for the move between Output Gate and Periodic."""

from rebooking.core.policy.kinds import Setting

GROUPS: dict[str, tuple[Setting, ...]] = {}

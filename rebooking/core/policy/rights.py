"""Policy for what passengers are owed."""

from rebooking.core.policy.kinds import Setting

GROUPS: dict[str, tuple[Setting, ...]] = {}

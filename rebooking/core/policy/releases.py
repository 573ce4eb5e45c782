"""Policy for rolling releases out."""

from rebooking.core.policy.kinds import Setting

GROUPS: dict[str, tuple[Setting, ...]] = {}

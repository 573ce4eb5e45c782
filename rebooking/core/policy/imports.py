"""Policy for imported files."""

from rebooking.core.policy.kinds import Setting

GROUPS: dict[str, tuple[Setting, ...]] = {}

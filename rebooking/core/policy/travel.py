"""Policy for which flights may be offered, and on what terms."""

from rebooking.core.policy.kinds import Setting

GROUPS: dict[str, tuple[Setting, ...]] = {}

"""The settings. `base` is a real desk's; `demo` and `sandbox` override it, through `offline`."""

from rebooking.config.settings.base import *  # noqa: F403

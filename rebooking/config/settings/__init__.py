from rebooking.config.settings.base import *  # noqa: F403

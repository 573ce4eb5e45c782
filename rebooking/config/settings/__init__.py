from rebooking.config.settings.base import *  # noqa: F403  # noqa: F403  # noqa: F403  # noqa: F403  # noqa: F403

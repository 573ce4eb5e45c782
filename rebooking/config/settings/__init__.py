from rebooking.config.settings.accounts import *  # noqa: F403
from rebooking.config.settings.api import *  # noqa: F403
from rebooking.config.settings.base import *  # noqa: F403
from rebooking.config.settings.monitoring import *  # noqa: F403
from rebooking.config.settings.security import *  # noqa: F403

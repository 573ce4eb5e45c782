from django.urls import include, path, re_path

from rebooking.config import views
from rebooking.integrations.errors import no_such_route

handler400 = "rebooking.integrations.errors.bad_request"
handler500 = "rebooking.integrations.errors.server_error"

urlpatterns = [
    path("", include("review.urls")),  # First, since most requests are passengers'.
    path("home/", views.home, name="home"),
    path("set-up/", views.setting_up, name="setting_up"),
    path("", include("rebooking.config.monitoring.urls")),
    path("", include("rebooking.core.urls")),
    path("", include("rebooking.accounts.urls")),
    path("", include("rebooking.core.api.urls")),
    path("", include("rebooking.integrations.urls")),
    path("", include("rebooking.urls")),
    path("", include("approvals.urls")),
    path("", include("agent.urls")),
    re_path(r"^api/", no_such_route),
]

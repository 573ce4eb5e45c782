from django.urls import include, path, re_path

from agent.urls import urlpatterns as agent_patterns
from rebooking.config import navigation
from rebooking.integrations.errors import no_such_route
from rebooking.ops.readiness import views
from rebooking.ops.urls import readiness_patterns

handler400 = "rebooking.integrations.errors.bad_request"
handler500 = "rebooking.integrations.errors.server_error"

urlpatterns = [
    path("", include("review.urls")),  # First, since most requests are passengers'.
    path("home/", navigation.home, name="home"),
    path("set-up/", views.setting_up, name="setting_up"),
    path("drills/start/", views.start_drill, name="start_drill"),
    path("drills/answer/", views.answer_drill, name="answer_drill"),
    path("", include("rebooking.ops.urls")),
    path("", include("rebooking.core.urls")),
    path("", include("rebooking.accounts.urls")),
    path("", include("rebooking.integrations.urls")),
    path("", include("rebooking.urls")),
    path("", include("approvals.urls")),
    path("", include(([*agent_patterns, *readiness_patterns], "agent"))),
    re_path(r"^api/", no_such_route),
]

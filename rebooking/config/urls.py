"""The root URLconf: each app's own URLs, and the pages of `rebooking.ops`."""

from django.urls import include, path, re_path

from agent.urls import urlpatterns as agent_patterns
from rebooking.config import navigation
from rebooking.integrations.errors import no_such_route
from rebooking.ops.monitoring import views as monitoring
from rebooking.ops.readiness import views as readiness

handler400 = "rebooking.integrations.errors.bad_request"
handler404 = "rebooking.config.navigation.not_found"
handler500 = "rebooking.integrations.errors.server_error"

# Their names are in the `agent` namespace, with the other pages about the assistant.
_readiness_patterns = [
    path("readiness/", readiness.readiness, name="readiness"),
    path("readiness/spec/", readiness.spec_page, name="sign_off"),
    path("readiness/plan/", readiness.save_fallback, name="rollback_plan"),
    path("readiness/on-call/", readiness.save_fallback, name="on_call"),
]

urlpatterns = [
    path("", include("review.urls")),  # First, since most requests are passengers'.
    path("home/", navigation.home, name="home"),
    path("set-up/", readiness.setting_up, name="setting_up"),
    path("drills/start/", readiness.start_drill, name="start_drill"),
    path("drills/answer/", readiness.answer_drill, name="answer_drill"),
    path("healthz", monitoring.ready),
    path("health/", monitoring.health_page, name="health"),
    path("health.json", monitoring.health_json),
    path("metrics", monitoring.metrics_page),
    path("", include("rebooking.core.urls")),
    path("", include("rebooking.accounts.urls")),
    path("", include("rebooking.integrations.urls")),
    path("", include("rebooking.urls")),
    path("", include("approvals.urls")),
    path("", include(([*agent_patterns, *_readiness_patterns], "agent"))),
    re_path(r"^api/", no_such_route),
]

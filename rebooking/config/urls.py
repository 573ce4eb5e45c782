from django.urls import include, path, re_path

from rebooking.config import views
from rebooking.core.api.errors import no_such_route

urlpatterns = [
    path("healthz", views.health),
    path("home/", views.home, name="home"),
    path("", include("rebooking.core.urls")),
    path("", include("rebooking.urls")),
    path("", include("approvals.urls")),
    path("", include("review.urls")),
    path("", include("agent.urls")),
    re_path(r"^api/", no_such_route),
]

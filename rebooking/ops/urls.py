from django.urls import path

from rebooking.ops.monitoring import views as monitoring_views
from rebooking.ops.readiness import views

readiness_patterns = [
    path("readiness/", views.readiness, name="readiness"),
    path("readiness/spec/", views.spec_page, name="sign_off"),
    path("readiness/plan/", views.write_plan, name="rollback_plan"),
    path("readiness/on-call/", views.put_on_call, name="on_call"),
]


urlpatterns = [
    path("healthz", monitoring_views.ready),
    path("health/", monitoring_views.health_page, name="health"),
    path("health.json", monitoring_views.health_json),
    path("metrics", monitoring_views.metrics_page),
]

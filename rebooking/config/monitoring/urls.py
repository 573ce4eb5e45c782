from django.urls import path

from rebooking.ops.monitoring import views

urlpatterns = [
    path("healthz", views.ready),
    path("health/", views.health_page, name="health"),
    path("health.json", views.health_json),
    path("metrics", views.metrics),
]

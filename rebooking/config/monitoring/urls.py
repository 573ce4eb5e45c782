from django.urls import path

from rebooking.config.monitoring import views

urlpatterns = [path("healthz", views.health)]

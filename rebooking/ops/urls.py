from django.urls import path

from rebooking.ops.readiness import views

urlpatterns = [
    path("readiness/", views.readiness, name="readiness"),
    path("readiness/spec/", views.sign_off, name="sign_off"),
    path("readiness/plan/", views.write_plan, name="rollback_plan"),
    path("readiness/on-call/", views.put_on_call, name="on_call"),
]

from django.urls import path

from rebooking.privacy import views

urlpatterns = [
    path("privacy/", views.overview, name="privacy"),
    path("privacy/customer/", views.customer, name="privacy_customer"),
    path("privacy/holds/<int:hold_id>/lift/", views.lift_hold, name="lift_legal_hold"),
]

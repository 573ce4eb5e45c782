from django.urls import path

from rebooking.offers import views

urlpatterns = [
    path("fare-rules/", views.fare_rules, name="fare_rules"),
    path("waivers/", views.waiver_list, name="waivers"),
    path("waivers/<int:waiver_id>/", views.waiver_page, name="waiver"),
    path("waivers/<int:waiver_id>/end/", views.end_waiver, name="end_waiver"),
]

from django.urls import path

from rebooking import api, confirming
from rebooking.imports import views
from rebooking.offers.views import end_waiver, fare_rules, waiver_list, waiver_page
from rebooking.privacy import views as privacy_views
from rebooking.views import booking_page, end_access, find_booking

app_name = "rebooking"


urlpatterns = [
    path("bookings/", find_booking, name="find"),
    path("bookings/<slug:locator>/", booking_page, name="booking"),
    path("bookings/<slug:locator>/end-access/", end_access, name="end_access"),
    path("api/v1/flights/", api.Flights.as_view()),
    path("api/v1/bookings/", api.Bookings.as_view()),
    path("api/v1/bookings/<slug:locator>/", api.OneBooking.as_view()),
    path("api/v1/acceptances/", api.Acceptances.as_view()),
    path("changes/", confirming.change_list, name="changes"),
    path("changes/<int:change_id>/", confirming.change_page, name="change"),
    path("changes/<int:change_id>/record/", confirming.record_change, name="record_change"),
    path("api/v1/changes/", confirming.Changes.as_view()),
    path("api/v1/changes/<int:change_id>/", confirming.OneChange.as_view()),
    path("api/v1/changes/<int:change_id>/answer/", confirming.Answers.as_view()),
    path("api/v1/heartbeat/", confirming.Heartbeat.as_view()),
    path("fare-rules/", fare_rules, name="fare_rules"),
    path("waivers/", waiver_list, name="waivers"),
    path("waivers/<int:waiver_id>/", waiver_page, name="waiver"),
    path("waivers/<int:waiver_id>/end/", end_waiver, name="end_waiver"),
    path("privacy/", privacy_views.overview, name="privacy"),
    path("privacy/customer/", privacy_views.customer, name="privacy_customer"),
    path("privacy/holds/<int:hold_id>/lift/", privacy_views.lift_hold, name="lift_legal_hold"),
    path("imports/", views.uploads_page, name="imports"),
    path("imports/seats/", views.count_seats, name="count_seats"),
    path("imports/flights.csv", views.export, {"kind": "flights"}, name="export_flights"),
    path("imports/bookings.csv", views.export, {"kind": "bookings"}, name="export_bookings"),
    path("imports/<int:upload_id>/", views.upload_page, name="upload"),
]

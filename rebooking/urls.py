"""Routes of the `rebooking` app: its staff pages and its API."""

from django.urls import path

from rebooking import confirming, views
from rebooking.api import bookings, flights, offers
from rebooking.imports import views as import_views
from rebooking.offers import views as offer_views
from rebooking.privacy import views as privacy_views

app_name = "rebooking"
urlpatterns = [
    # Bookings
    path("bookings/", views.find_booking, name="find"),
    path("bookings/<slug:locator>/", views.booking_page, name="booking"),
    path("bookings/<slug:locator>/end-access/", views.end_access, name="end_access"),
    path("api/v1/flights/", flights.Flights.as_view()),
    path("api/v1/flights/bulk/", flights.BulkFlights.as_view()),
    path("api/v1/bookings/", bookings.Bookings.as_view()),
    path("api/v1/bookings/bulk/", bookings.BulkBookings.as_view()),
    path("api/v1/bookings/<slug:locator>/", bookings.OneBooking.as_view()),
    path("api/v1/acceptances/", offers.Acceptances.as_view()),
    # Confirmations by the reservation system
    path("changes/", confirming.change_list, name="changes"),
    path("changes/<int:change_id>/", confirming.change_page, name="change"),
    path("changes/<int:change_id>/record/", confirming.record_change, name="record_change"),
    path("api/v1/changes/", confirming.Changes.as_view()),
    path("api/v1/changes/<int:change_id>/", confirming.OneChange.as_view()),
    path("api/v1/changes/<int:change_id>/answer/", confirming.Answers.as_view()),
    path("api/v1/heartbeat/", confirming.Heartbeat.as_view()),
    # Fare rules and waivers
    path("fare-rules/", offer_views.fare_rules, name="fare_rules"),
    path("waivers/", offer_views.waiver_list, name="waivers"),
    path("waivers/<int:waiver_id>/", offer_views.waiver_page, name="waiver"),
    path("waivers/<int:waiver_id>/end/", offer_views.end_waiver, name="end_waiver"),
    path("voucher-instructions/", offer_views.instructions_page, name="voucher_instructions"),
    # Privacy
    path("privacy/", privacy_views.overview, name="privacy"),
    path("privacy/customer/", privacy_views.customer, name="privacy_customer"),
    path("privacy/holds/<int:hold_id>/lift/", privacy_views.lift_hold, name="lift_legal_hold"),
    # Imports and exports
    path("imports/", import_views.uploads_page, name="imports"),
    path("imports/seats/", import_views.count_seats, name="count_seats"),
    path("imports/flights.csv", import_views.export, {"kind": "flights"}, name="export_flights"),
    path("imports/bookings.csv", import_views.export, {"kind": "bookings"}, name="export_bookings"),
    path("imports/<int:upload_id>/", import_views.upload_page, name="upload"),
]

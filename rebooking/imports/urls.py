from django.urls import path

from rebooking.imports import views

urlpatterns = [
    path("imports/", views.uploads_page, name="imports"),
    path("imports/seats/", views.count_seats, name="count_seats"),
    path("imports/flights.csv", views.export, {"kind": "flights"}, name="export_flights"),
    path("imports/bookings.csv", views.export, {"kind": "bookings"}, name="export_bookings"),
    path("imports/<int:upload_id>/", views.upload_page, name="upload"),
]

from django.urls import include, path

from rebooking import api, views

app_name = "rebooking"
urlpatterns = [
    path("bookings/", views.find_booking, name="find"),
    path("bookings/<slug:locator>/", views.booking_page, name="booking"),
    path("bookings/<slug:locator>/end-access/", views.end_access, name="end_access"),
    path("", include("rebooking.confirming_urls")),
    path("", include("rebooking.fares.urls")),
    path("", include("rebooking.privacy.urls")),
    path("", include("rebooking.imports.urls")),
    path("api/v1/flights/", api.Flights.as_view()),
    path("api/v1/bookings/", api.Bookings.as_view()),
    path("api/v1/bookings/<slug:locator>/", api.OneBooking.as_view()),
    path("api/v1/acceptances/", api.Acceptances.as_view()),
]

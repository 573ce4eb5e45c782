from django.urls import path

from rebooking.confirming import views

urlpatterns = [
    path("changes/", views.change_list, name="changes"),
    path("changes/<int:change_id>/", views.change_page, name="change"),
    path("changes/<int:change_id>/record/", views.record, name="record_change"),
]

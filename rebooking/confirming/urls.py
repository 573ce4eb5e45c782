from django.urls import path

from rebooking.confirming import api, views

urlpatterns = [
    path("changes/", views.change_list, name="changes"),
    path("changes/<int:change_id>/", views.change_page, name="change"),
    path("changes/<int:change_id>/record/", views.record, name="record_change"),
    path("api/v1/changes/", api.Changes.as_view()),
    path("api/v1/changes/<int:change_id>/", api.OneChange.as_view()),
    path("api/v1/changes/<int:change_id>/answer/", api.Answers.as_view()),
    path("api/v1/heartbeat/", api.Heartbeat.as_view()),
]

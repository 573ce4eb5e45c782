from django.urls import path

from rebooking import confirming_api, confirming_views

urlpatterns = [
    path("changes/", confirming_views.change_list, name="changes"),
    path("changes/<int:change_id>/", confirming_views.change_page, name="change"),
    path("changes/<int:change_id>/record/", confirming_views.record, name="record_change"),
    path("api/v1/changes/", confirming_api.Changes.as_view()),
    path("api/v1/changes/<int:change_id>/", confirming_api.OneChange.as_view()),
    path("api/v1/changes/<int:change_id>/answer/", confirming_api.Answers.as_view()),
    path("api/v1/heartbeat/", confirming_api.Heartbeat.as_view()),
]

from django.urls import path, re_path

from rebooking.core import activity, controls, stewards, views

urlpatterns = [
    path("alerts/", activity.alert_digest, name="alerts"),
    path("log/", views.event_log, name="log"),
    path("log.csv", views.export_log, name="export_log"),
    path("controls/", controls.controls, name="controls"),
    path("controls/policy/<slug:name>/", controls.change_setting, name="change_setting"),
    path("controls/approvers/", controls.name_approver, name="name_approver"),
    re_path(
        r"^controls/(?P<brake>kill-switch|pause)/(?P<position>on|off)/$",
        stewards.flip_brake,
        name="brake",
    ),
    path("countdowns/", stewards.countdowns, name="countdowns"),
    path("countdowns/<int:countdown_id>/veto/", stewards.veto_countdown, name="veto"),
    path("drills/start/", stewards.start_drill, name="start_drill"),
    path("drills/answer/", stewards.answer_drill, name="answer_drill"),
]

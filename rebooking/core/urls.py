from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path, re_path

from rebooking.core.views import accounts, activity, controls

sign_in = LoginView.as_view(template_name="core/sign_in.html", form_class=accounts.SignInForm)

urlpatterns = [
    path("accounts/login/", sign_in, name="login"),
    path("accounts/logout/", LogoutView.as_view(), name="logout"),
    path("alerts/", activity.alert_digest, name="alerts"),
    path("log/", activity.event_log, name="log"),
    path("controls/", controls.controls, name="controls"),
    path("controls/policy/<slug:name>/", controls.change_setting, name="change_setting"),
    re_path(
        r"^controls/kill-switch/(?P<position>on|off)/$",
        controls.flip_kill_switch,
        name="kill_switch",
    ),
    path("countdowns/", controls.countdowns, name="countdowns"),
    path("countdowns/<int:countdown_id>/veto/", controls.veto_countdown, name="veto"),
]

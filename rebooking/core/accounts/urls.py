from django.contrib.auth.views import LogoutView
from django.urls import path

from rebooking.core.accounts.views import codes, keys, own, people, signing_in

urlpatterns = [
    path("accounts/", own.account, name="account"),
    path("accounts/login/", signing_in.sign_in, name="login"),
    path("accounts/logout/", LogoutView.as_view(), name="logout"),
    path("accounts/oidc/", signing_in.to_provider, name="oidc"),
    path("accounts/oidc/callback/", signing_in.from_provider, name="oidc_callback"),
    path("accounts/invitation/<slug:secret>/", signing_in.invitation, name="invitation"),
    path("accounts/second-factor/", codes.second_factor, name="second_factor"),
    path("accounts/second-factor/set-up/", codes.set_up, name="set_up_factor"),
    path("staff/", people.everyone, name="staff"),
    path("staff/<int:staff_id>/", people.person, name="person"),
    path("staff/<int:staff_id>/roles/", people.change_role, name="change_role"),
    path("staff/<int:staff_id>/start-over/", people.start_over, name="start_over"),
    path("staff/<int:staff_id>/reset-factor/", people.reset_factor, name="reset_factor"),
    path("staff/<int:staff_id>/deactivate/", people.deactivate, name="deactivate"),
    path("keys/", keys.api_keys, name="api_keys"),
    path("keys/<int:key_id>/revoke/", keys.revoke, name="revoke_key"),
]

"""Routes for signing in, one's own account and the staff list."""

from django.contrib.auth.views import LogoutView
from django.urls import path

from rebooking.accounts import sign_in, views
from rebooking.integrations.views import api_keys, revoke_key

urlpatterns = [
    path("accounts/", views.account, name="account"),
    path("accounts/login/", sign_in.SignInView.as_view(), name="login"),
    path("accounts/logout/", LogoutView.as_view(), name="logout"),
    path("accounts/oidc/", sign_in.to_provider, name="oidc"),
    path("accounts/oidc/callback/", sign_in.from_provider, name="oidc_callback"),
    path("accounts/invitation/<slug:secret>/", sign_in.invitation, name="invitation"),
    path("accounts/second-factor/", sign_in.CodeView.as_view(), name="second_factor"),
    path("accounts/second-factor/set-up/", sign_in.SetUpView.as_view(), name="set_up_factor"),
    # The names by which allauth looks for two of the pages above.
    path("accounts/login/", sign_in.SignInView.as_view(), name="account_login"),
    path("accounts/second-factor/", sign_in.CodeView.as_view(), name="mfa_authenticate"),
    path("staff/", views.staff_list, name="staff"),
    path("staff/<int:staff_id>/", views.person, name="person"),
    path("staff/<int:staff_id>/roles/", views.change_role, name="change_role"),
    path("staff/<int:staff_id>/start-over/", views.start_over, name="start_over"),
    path("staff/<int:staff_id>/reset-factor/", views.reset_factor, name="reset_factor"),
    path("staff/<int:staff_id>/deactivate/", views.deactivate, name="deactivate"),
    path("keys/", api_keys, name="api_keys"),
    path("keys/<int:key_id>/revoke/", revoke_key, name="revoke_key"),
]

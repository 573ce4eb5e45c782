from django.urls import path

from review.disruptions import views

urlpatterns = [
    path("storm/", views.disruptions, name="storm"),
    path("storm/plans/", views.plan, name="storm_plan"),
    path("storm/plans/<int:recovery_id>/", views.recovery, name="recovery"),
    path("storm/plans/<int:recovery_id>/launch/", views.launch, name="storm_launch"),
    path("storm/plans/<int:recovery_id>/stop/", views.stop, name="storm_stop"),
    path("storm/profile/on/", views.profile_on, name="storm_profile_on"),
    path("storm/profile/off/", views.profile_off, name="storm_profile_off"),
]

from django.urls import include, path, re_path

from review.takeover import views

staff_pages = [
    path("", views.conversation_page, name="conversation"),
    re_path(rf"^(?P<action>{views.ACTION_NAMES})/$", views.act, name="act"),
]

urlpatterns = [
    path("review/inbox/", views.inbox, name="inbox"),
    path("review/inbox/<uuid:conversation_id>/", include(staff_pages)),
]

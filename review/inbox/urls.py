from django.urls import include, path, re_path

from review.inbox import views

staff_pages = [
    path("", views.conversation_page, name="conversation"),
    path("save/", views.save, name="save_unsent"),
    path("withdraw/", views.withdraw_card, name="withdraw_card"),
    re_path(rf"^(?P<name>{'|'.join(views.ACTIONS)})/$", views.act, name="act"),
]

urlpatterns = [
    path("review/inbox/", views.trays, name="inbox"),
    path("review/inbox/next/", views.take_next, name="take_next"),
    path("review/inbox/<uuid:conversation_id>/", include(staff_pages)),
]

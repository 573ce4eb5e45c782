from django.urls import include, path, re_path

from review.takeover.views import actions, lists, page

staff_pages = [
    path("", page.conversation_page, name="conversation"),
    path("save/", actions.save, name="save_unsent"),
    path("withdraw/", actions.withdraw_card, name="withdraw_card"),
    re_path(rf"^(?P<name>{'|'.join(actions.ACTIONS)})/$", actions.act, name="act"),
]

urlpatterns = [
    path("review/inbox/", lists.trays, name="inbox"),
    path("review/inbox/next/", lists.take_next, name="take_next"),
    path("review/inbox/<uuid:conversation_id>/", include(staff_pages)),
]

from django.urls import include, path, re_path

from review import api
from review.views import articles, inbox, passenger, queue

passenger_pages = [
    path("", passenger.page, name="passenger"),
    path("write/", passenger.write, name="write"),
    path("accept/", passenger.accept, name="accept"),
    path("offers/<int:offer_id>/renew/", passenger.renew, name="renew"),
    path("refunds/<int:refund_id>/withdraw/", passenger.withdraw, name="withdraw"),
    path("person/", passenger.ask_for_a_person, name="person"),
    path("leave/", passenger.leave, name="leave"),
]
staff_pages = [
    path("", inbox.conversation_page, name="conversation"),
    re_path(rf"^(?P<action>{inbox.ACTION_NAMES})/$", inbox.act, name="act"),
]
article_pages = [
    path("", articles.articles, name="articles"),
    path("new/", articles.write, name="write_article"),
    path("import/", articles.import_files, name="import_articles"),
    path("<slug:slug>/<int:number>/", articles.version, name="article_version"),
    path("<slug:slug>/<int:number>/changes/", articles.what_changed, name="article_changes"),
    path("<slug:slug>/<int:number>/edit/", articles.edit, name="edit_article"),
    re_path(
        rf"^(?P<slug>[\w-]+)/(?P<action>{articles.ACTION_NAMES})/$",
        articles.act,
        name="act_on_article",
    ),
]
routes = [
    path("", api.OneConversation.as_view()),
    path("messages/", api.Messages.as_view()),
    path("offers/<int:offer_id>/renew/", api.Renew.as_view()),
    path("refunds/<int:refund_id>/withdraw/", api.Withdraw.as_view()),
]

app_name = "review"
urlpatterns = [
    path("", passenger.find, name="find"),
    path("trip/<uuid:conversation_id>/", include(passenger_pages)),
    path("review/", queue.queue, name="queue"),
    path("review/next/", queue.next_draft, name="next"),
    path("review/drafts/<int:draft_id>/", queue.one_draft, name="draft"),
    path("review/inbox/", inbox.inbox, name="inbox"),
    path("review/inbox/<uuid:conversation_id>/", include(staff_pages)),
    path("articles/", include(article_pages)),
    path("api/v1/conversations/", api.Conversations.as_view()),
    path("api/v1/conversations/<uuid:conversation_id>/", include(routes)),
]

from django.urls import include, path

from review.passenger import api, views

passenger_pages = [
    path("", views.page, name="passenger"),
    path("write/", views.write, name="write"),
    path("accept/", views.accept, name="accept"),
    path("offers/<int:offer_id>/renew/", views.renew, name="renew"),
    path("refunds/<int:refund_id>/withdraw/", views.withdraw, name="withdraw"),
    path("person/", views.ask_for_a_person, name="person"),
    path("articles/<slug:slug>/<int:number>/", views.article, name="cited_article"),
    path("seen/<int:letter_id>/", views.seen, name="seen"),
    path("leave/", views.leave, name="leave"),
]
routes = [
    path("", api.OneConversation.as_view()),
    path("messages/", api.Messages.as_view()),
    path("offers/<int:offer_id>/renew/", api.Renew.as_view()),
    path("refunds/<int:refund_id>/withdraw/", api.Withdraw.as_view()),
    path("person/", api.Person.as_view()),
    path("articles/<slug:slug>/<int:number>/", api.CitedArticle.as_view()),
    path("seen/", api.Seen.as_view()),
]

urlpatterns = [
    path("", views.find, name="find"),
    path("trip/<uuid:conversation_id>/", include(passenger_pages)),
    path("api/v1/conversations/", api.Conversations.as_view()),
    path("api/v1/conversations/<uuid:conversation_id>/", include(routes)),
]

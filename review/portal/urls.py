from django.urls import include, path, re_path

from review.portal import api, self_service, views

ASK = rf"^(?P<what>{'|'.join(self_service.MONEY_BUTTONS)})/$"

passenger_pages = [
    path("", views.page, name="passenger"),
    path("write/", views.write, name="write"),
    path("accept/", views.accept, name="accept"),
    path("offers/<int:offer_id>/renew/", views.renew, name="renew"),
    path("offers/<int:offer_id>/decline/", views.decline, name="decline"),
    path("flights/", views.find_flights, name="find_flights"),
    re_path(ASK, views.ask, name="ask"),
    path("expenses/", views.expenses, name="claim_expenses"),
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
    path("offers/<int:offer_id>/decline/", api.Decline.as_view()),
    path("choices/", api.WhatIsOpen.as_view()),
    path("flights/", api.Flights.as_view()),
    path("refund/", api.AskForRefund.as_view()),
    path("compensation/", api.AskForCompensation.as_view()),
    path("care/", api.AskForCare.as_view()),
    path("ruling/", api.AskForRuling.as_view()),
    path("expenses/", api.Expenses.as_view()),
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

from django.urls import include, path, re_path

from review.portal import api, money, service_api, service_views, views

ASK = rf"^(?P<what>{'|'.join(money.ASKS)})/$"

passenger_pages = [
    path("", views.page, name="passenger"),
    path("write/", views.write, name="write"),
    path("accept/", views.accept, name="accept"),
    path("offers/<int:offer_id>/renew/", views.renew, name="renew"),
    path("offers/<int:offer_id>/decline/", views.decline, name="decline"),
    path("flights/", service_views.find_flights, name="find_flights"),
    re_path(ASK, service_views.ask, name="ask"),
    path("expenses/", service_views.expenses, name="claim_expenses"),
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
    path("choices/", service_api.WhatIsOpen.as_view()),
    path("flights/", service_api.Flights.as_view()),
    path("refund/", service_api.AskForRefund.as_view()),
    path("compensation/", service_api.AskForCompensation.as_view()),
    path("care/", service_api.AskForCare.as_view()),
    path("ruling/", service_api.AskForRuling.as_view()),
    path("expenses/", service_api.Expenses.as_view()),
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

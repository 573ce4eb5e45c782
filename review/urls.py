"""Every route of this app, grouped by the package that serves it."""

from django.urls import include, path, re_path
from django.views.i18n import set_language

from review.articles import views as articles
from review.disruptions import views as disruptions
from review.inbox import group_views, saved_reply_views
from review.inbox import views as inbox
from review.oversight import views as oversight
from review.portal import api, self_service, short_links, twilio_webhook, unreached
from review.portal import views as portal
from review.queue import together_views as together
from review.queue import views as queue
from review.reporting import views as reporting

app_name = "review"

trip_pages = [
    path("", portal.page, name="passenger"),
    path("write/", portal.write, name="write"),
    path("accept/", portal.accept, name="accept"),
    path("offers/<int:offer_id>/renew/", portal.renew, name="renew"),
    path("offers/<int:offer_id>/decline/", portal.decline, name="decline"),
    path("flights/", portal.find_flights, name="find_flights"),
    re_path(rf"^(?P<what>{'|'.join(self_service.MONEY_BUTTONS)})/$", portal.ask, name="ask"),
    path("letter/", portal.insurer_letter, name="insurer_letter"),
    path("part/", portal.part, name="choose_part"),
    path("expenses/", portal.expenses, name="claim_expenses"),
    path("refunds/<int:refund_id>/withdraw/", portal.withdraw, name="withdraw"),
    path("person/", portal.ask_for_a_person, name="person"),
    path("articles/<slug:slug>/<int:number>/", portal.article, name="cited_article"),
    path("seen/<int:letter_id>/", portal.seen, name="seen"),
    path("language/", portal.switch_language, name="switch_language"),
    path("leave/", portal.leave, name="leave"),
]

conversation_api = [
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

inbox_conversation_pages = [
    path("", inbox.conversation_page, name="conversation"),
    path("save/", inbox.autosave, name="save_unsent"),
    path("withdraw/", inbox.withdraw_card, name="withdraw_card"),
    re_path(rf"^(?P<name>{'|'.join(inbox.ACTIONS)})/$", inbox.act, name="act"),
]

saved_reply_pages = [
    path("", saved_reply_views.listing, name="saved_replies"),
    path("new/", saved_reply_views.edit, name="add_saved_reply"),
    path("<slug:key>/edit/", saved_reply_views.edit, name="edit_saved_reply"),
    path("<slug:key>/retire/", saved_reply_views.set_retired, {"is_retired": True}, "retire_reply"),
    path(
        "<slug:key>/restore/", saved_reply_views.set_retired, {"is_retired": False}, "restore_reply"
    ),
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

urlpatterns = [
    # For passengers
    path("", portal.find, name="find"),
    path("language/", set_language, name="set_language"),
    path("trip/<uuid:conversation_id>/", include(trip_pages)),
    path("t/<slug:code>", short_links.follow, name="short_link"),
    path("webhooks/twilio/", twilio_webhook.receive, name="twilio_webhook"),
    path("api/v1/bounces/", api.Bounces.as_view()),
    path("api/v1/conversations/", api.Conversations.as_view()),
    path("api/v1/conversations/<uuid:conversation_id>/", include(conversation_api)),
    # Passengers who have not had their news
    path("review/unreached/", unreached.listing, name="unreached"),
    path("review/unreached/<uuid:conversation_id>/told/", unreached.told, name="unreached_told"),
    path(
        "review/unreached/<uuid:conversation_id>/again/",
        unreached.try_again,
        name="unreached_try_again",
    ),
    # The review queue
    path("review/", queue.queue, name="queue"),
    path("review/next/", queue.next_draft, name="next"),
    path("review/together/", together.group_page, name="together"),
    path("review/together/keep/", together.keep, name="keep_together"),
    path("review/together/<uuid:lot>/undo/", together.undo, name="undo_together"),
    path("review/drafts/<int:draft_id>/", queue.draft_page, name="draft"),
    path("review/drafts/<int:draft_id>/keep/", queue.autosave, name="keep"),
    path("review/drafts/<int:draft_id>/undo/", queue.undo, name="undo"),
    # The inbox
    path("review/inbox/", inbox.inbox, name="inbox"),
    path("review/inbox/next/", inbox.take_next, name="take_next"),
    path("review/inbox/<uuid:conversation_id>/", include(inbox_conversation_pages)),
    path("review/inbox/reply/", group_views.reply_to_group, name="reply_to_group"),
    path("review/inbox/announce/", group_views.choose_flight, name="announcements"),
    path("review/inbox/announce/<int:flight_id>/", group_views.announce, name="announce"),
    path("review/inbox/groups/<int:group_id>/", group_views.group_page, name="group_message"),
    path("review/inbox/groups/<int:group_id>/send/", group_views.send, name="send_to_group"),
    path("review/inbox/groups/<int:group_id>/stop/", group_views.stop, name="stop_group"),
    path("review/saved-replies/", include(saved_reply_pages)),
    # Articles
    path("articles/", include(article_pages)),
    # Oversight
    path("oversight/", oversight.overview, name="oversight"),
    path("oversight/output-gate/", oversight.order_return, name="return_to_output_gate"),
    path("oversight/edits/", oversight.edits, name="edits"),
    path("oversight/edits/<int:review_id>/category/", oversight.categorise, name="categorise"),
    path("oversight/second-looks/", oversight.second_looks, name="second_looks"),
    path("oversight/second-looks/<int:look_id>/", oversight.second_look, name="second_look"),
    # Reports
    path("report/", reporting.report_page, name="report"),
    path("report.xlsx", reporting.report_workbook, name="report_workbook"),
    path("bookings/<slug:locator>/case-file/", reporting.case_file_page, name="case_file"),
    # Disruptions
    path("storm/", disruptions.disruptions, name="storm"),
    path("storm/plans/", disruptions.plan, name="storm_plan"),
    path("storm/plans/<int:recovery_id>/", disruptions.recovery, name="recovery"),
    path("storm/plans/<int:recovery_id>/launch/", disruptions.launch, name="storm_launch"),
    path(
        "storm/plans/<int:recovery_id>/ask-finance/",
        disruptions.ask_finance,
        name="storm_ask_finance",
    ),
    path("storm/plans/<int:recovery_id>/stop/", disruptions.stop, name="storm_stop"),
    path("storm/profile/on/", disruptions.profile_on, name="storm_profile_on"),
    path("storm/profile/off/", disruptions.profile_off, name="storm_profile_off"),
]

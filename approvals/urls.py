"""Routes for Finance's pages, the payments API and Stripe's webhook."""

from django.urls import path, re_path

from approvals import api
from approvals.views import accounting, decisions, together

MONTH = r"^approvals/books/(?P<month>[0-9]{4}-[0-9]{2})"

app_name = "approvals"
urlpatterns = [
    path("approvals/", decisions.queue, name="queue"),
    path("approvals/together/", together.together, name="together"),
    path("approvals/care/<int:budget_id>/", together.budget_page, name="budget"),
    path("approvals/<int:refund_id>/", decisions.request_page, name="request"),
    path("approvals/<int:refund_id>/receipt/", decisions.receipt, name="receipt"),
    path("approvals/discrepancies/", decisions.open_discrepancies, name="discrepancies"),
    path("approvals/rates/", accounting.exchange_rates, name="rates"),
    path("approvals/rates/source/", accounting.choose_rate_source, name="rate_source"),
    path("approvals/rates/<int:rate_id>/", accounting.check_rate, name="check_rate"),
    path("approvals/runs/", accounting.list_runs, name="runs"),
    path("approvals/runs/new/", accounting.make_run, name="make_run"),
    path("approvals/runs/results/", accounting.upload_results, name="results"),
    path(
        "approvals/runs/results/<int:upload_id>/",
        accounting.preview_results,
        name="preview_results",
    ),
    path("approvals/runs/<int:number>/", accounting.open_run, name="open_run"),
    path("approvals/runs/<int:number>.csv", accounting.download_run, name="run"),
    path("approvals/owed/", accounting.owed, name="owed"),
    path("approvals/owed.csv", accounting.export_owed, name="export_owed"),
    path("approvals/books/", accounting.books, name="books"),
    path("approvals/books/reconcile/", accounting.reconcile, name="reconcile"),
    re_path(rf"{MONTH}\.csv$", accounting.export_journal, name="journal"),
    re_path(rf"{MONTH}/(?P<currency>[A-Z]{{3}})\.csv$", accounting.export_journal, name="journal"),
    re_path(rf"{MONTH}/close/$", accounting.close_month, name="close"),
    path("caps/", accounting.caps_page, name="caps"),
    path("webhooks/stripe/", api.stripe_webhook),
    path("api/v1/refunds/", api.Refunds.as_view()),
    path("api/v1/payouts/", api.Payouts.as_view()),
    path("api/v1/payouts/collect/", api.Collect.as_view()),
    path("api/v1/payouts/<uuid:payout_id>/result/", api.Result.as_view()),
    path("api/v1/vouchers/", api.Vouchers.as_view()),
]

from django.urls import path, re_path

from approvals import api, webhooks
from approvals.views import accounting, books, caps, decisions, discrepancies, queue, rates

MONTH = r"^approvals/books/(?P<month>[0-9]{4}-[0-9]{2})"

app_name = "approvals"
urlpatterns = [
    path("approvals/", queue.queue, name="queue"),
    path("approvals/together/", decisions.together, name="together"),
    path("approvals/<int:refund_id>/", decisions.request_page, name="request"),
    path("approvals/<int:refund_id>/receipt/", decisions.receipt, name="receipt"),
    path("approvals/discrepancies/", discrepancies.open_discrepancies, name="discrepancies"),
    path("approvals/rates/", rates.exchange_rates, name="rates"),
    path("approvals/rates/<int:rate_id>/", rates.check_rate, name="check_rate"),
    path("approvals/runs/", accounting.payment_runs, name="runs"),
    path("approvals/runs/new/", accounting.make_run, name="make_run"),
    path("approvals/runs/results/", accounting.upload_results, name="results"),
    path(
        "approvals/runs/results/<int:upload_id>/",
        accounting.preview_results,
        name="preview_results",
    ),
    path("approvals/runs/<int:number>.csv", accounting.download_run, name="run"),
    path("approvals/owed/", books.owed, name="owed"),
    path("approvals/owed.csv", books.export_owed, name="export_owed"),
    path("approvals/books/", books.books, name="books"),
    path("approvals/books/reconcile/", books.reconcile, name="reconcile"),
    re_path(rf"{MONTH}\.csv$", books.export_journal, name="journal"),
    re_path(rf"{MONTH}/(?P<currency>[A-Z]{{3}})\.csv$", books.export_journal, name="journal"),
    re_path(rf"{MONTH}/close/$", books.close_month, name="close"),
    path("caps/", caps.caps_page, name="caps"),
    path("webhooks/stripe/", webhooks.from_stripe),
    path("api/v1/refunds/", api.Refunds.as_view()),
    path("api/v1/payouts/", api.Payouts.as_view()),
    path("api/v1/payouts/collect/", api.Collect.as_view()),
    path("api/v1/payouts/<uuid:payout_id>/result/", api.Result.as_view()),
    path("api/v1/vouchers/", api.Vouchers.as_view()),
]

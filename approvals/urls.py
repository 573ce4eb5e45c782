from django.urls import path

from approvals import api, views

app_name = "approvals"
urlpatterns = [
    path("approvals/", views.queue, name="queue"),
    path("approvals/<int:refund_id>/", views.request_page, name="request"),
    path("approvals/rates/", views.exchange_rates, name="rates"),
    path("api/v1/refunds/", api.Refunds.as_view()),
    path("api/v1/payouts/", api.Payouts.as_view()),
    path("api/v1/payouts/collect/", api.Collect.as_view()),
    path("api/v1/payouts/<uuid:key>/result/", api.Result.as_view()),
]

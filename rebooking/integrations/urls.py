"""Routes for the API's reference, and for the admin's API key and webhook pages."""

from django.urls import path

from rebooking.integrations import views

urlpatterns = [
    path("api/v1/schema/", views.api_schema, name="api_schema"),
    path("api/v1/docs/", views.api_docs, name="api_docs"),
    path("webhooks/", views.endpoint_list, name="webhooks"),
    path("webhooks/<int:endpoint_id>/", views.endpoint_page, name="webhook"),
    path("webhooks/<int:endpoint_id>/change/", views.change_endpoint, name="change_webhook"),
    path("webhooks/deliveries/<int:delivery_id>/", views.delivery_page, name="webhook_delivery"),
]

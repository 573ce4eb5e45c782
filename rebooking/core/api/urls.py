from django.urls import path

from rebooking.integrations import api_views

urlpatterns = [
    path("api/v1/schema/", api_views.schema, name="api_schema"),
    path("api/v1/docs/", api_views.docs, name="api_docs"),
]

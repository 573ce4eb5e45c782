from django.urls import path

from agent.views import manifest, trace

app_name = "agent"
urlpatterns = [
    path("assistant/", manifest.assistant_page, name="assistant"),
    path("traces/<uuid:conversation_id>/", trace.trace_page, name="trace"),
]

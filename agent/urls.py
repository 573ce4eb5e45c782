from django.urls import include, path

from agent.views import manifest, retrieval, trace

app_name = "agent"
urlpatterns = [
    path("articles/try/", retrieval.try_a_question, name="try"),
    path("assistant/", manifest.assistant_page, name="assistant"),
    path("traces/<uuid:conversation_id>/", trace.trace_page, name="trace"),
    path("", include("agent.evaluation.urls")),
    path("", include("agent.readiness.urls")),
    path("", include("agent.releases.urls")),
]

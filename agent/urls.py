from django.urls import include, path

from agent import manifest, retrieval, views

app_name = "agent"
urlpatterns = [
    path("articles/try/", retrieval.try_a_question, name="try"),
    path("assistant/", manifest.assistant_page, name="assistant"),
    path("traces/<uuid:conversation_id>/", views.trace_page, name="trace"),
    path("", include("agent.evaluation.urls")),
    path("", include("rebooking.ops.urls")),
    path("", include("agent.releases.urls")),
]

from django.urls import path

from agent.views import manifest

app_name = "agent"
urlpatterns = [
    path("assistant/", manifest.assistant_page, name="assistant"),
]

"""The assistant's staff pages.

`rebooking.config.urls` adds the readiness pages to this namespace.
"""

from django.urls import path

from agent import views
from agent.evaluation import views as evaluation_views
from agent.releases import views as release_views

app_name = "agent"

urlpatterns = [
    path("articles/try/", views.try_a_question, name="try"),
    path("assistant/", views.assistant_page, name="assistant"),
    path("traces/<uuid:conversation_id>/", views.trace_page, name="trace"),
    path("evaluations/", evaluation_views.evaluations, name="evaluations"),
    path("evaluations/<int:evaluation_id>/", evaluation_views.evaluation_page, name="evaluation"),
    path(
        "evaluations/<int:evaluation_id>/steer/",
        evaluation_views.stop_or_resume,
        name="steer_evaluation",
    ),
    path(
        "evaluations/<int:evaluation_id>/cases/<slug:name>/",
        evaluation_views.case_page,
        name="evaluated_case",
    ),
    path("evaluations/cases/", evaluation_views.made_cases, name="made_cases"),
    path("evaluations/cases/export/", evaluation_views.export, name="export_cases"),
    path("evaluations/cases/<int:case_id>/", evaluation_views.made_case, name="made_case"),
    path("evaluations/cases/from/<int:review_id>/", evaluation_views.make, name="make_a_case"),
    path("releases/", release_views.releases, name="releases"),
    path("releases/upload/", release_views.upload, name="upload_release"),
    path("releases/switch/", release_views.switch, name="switch_model"),
    path("releases/<int:number>/", release_views.release, name="release"),
    path("releases/<int:number>/draft/", release_views.draft, name="draft_release"),
    path("releases/<int:number>/roll-out/", release_views.roll_out, name="roll_out"),
    path("rollouts/<int:pk>/", release_views.rollout, name="rollout"),
    path("rollouts/<int:pk>/roll-back/", release_views.roll_back, name="roll_back"),
]

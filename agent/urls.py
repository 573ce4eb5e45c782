from django.urls import path

from agent.evaluation import views as evaluation_views
from agent.releases import views
from agent.views import assistant_page, trace_page, try_a_question

app_name = "agent"


urlpatterns = [
    path("articles/try/", try_a_question, name="try"),
    path("assistant/", assistant_page, name="assistant"),
    path("traces/<uuid:conversation_id>/", trace_page, name="trace"),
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
    path("releases/", views.releases, name="releases"),
    path("releases/upload/", views.upload, name="upload_release"),
    path("releases/switch/", views.switch, name="switch_model"),
    path("releases/<int:number>/", views.release, name="release"),
    path("releases/<int:number>/draft/", views.draft, name="draft_release"),
    path("releases/<int:number>/roll-out/", views.roll_out, name="roll_out"),
    path("rollouts/<int:pk>/", views.rollout, name="rollout"),
    path("rollouts/<int:pk>/roll-back/", views.roll_back, name="roll_back"),
]

from django.urls import path

from agent.evaluation import made, views

urlpatterns = [
    path("evaluations/", views.evaluations, name="evaluations"),
    path("evaluations/<int:evaluation_id>/", views.evaluation_page, name="evaluation"),
    path("evaluations/<int:evaluation_id>/steer/", views.steer, name="steer_evaluation"),
    path(
        "evaluations/<int:evaluation_id>/cases/<slug:name>/",
        views.case_page,
        name="evaluated_case",
    ),
    path("evaluations/cases/", made.made_cases, name="made_cases"),
    path("evaluations/cases/export/", made.export, name="export_cases"),
    path("evaluations/cases/<int:case_id>/", made.made_case, name="made_case"),
    path("evaluations/cases/from/<int:review_id>/", made.make, name="make_a_case"),
]

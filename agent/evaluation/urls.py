from django.urls import path

from agent.evaluation.views import made, results

urlpatterns = [
    path("evaluations/", results.evaluations, name="evaluations"),
    path("evaluations/<int:evaluation_id>/", results.evaluation_page, name="evaluation"),
    path("evaluations/<int:evaluation_id>/steer/", results.steer, name="steer_evaluation"),
    path(
        "evaluations/<int:evaluation_id>/cases/<slug:name>/",
        results.case_page,
        name="evaluated_case",
    ),
    path("evaluations/cases/", made.made_cases, name="made_cases"),
    path("evaluations/cases/export/", made.export, name="export_cases"),
    path("evaluations/cases/<int:case_id>/", made.made_case, name="made_case"),
    path("evaluations/cases/from/<int:review_id>/", made.make, name="make_a_case"),
]

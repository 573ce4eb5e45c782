from django.urls import path

from review.oversight import views

urlpatterns = [
    path("oversight/", views.overview, name="oversight"),
    path("oversight/output-gate/", views.order_return, name="return_to_output_gate"),
    path("oversight/edits/", views.edits, name="edits"),
    path("oversight/second-looks/", views.looks, name="second_looks"),
    path("oversight/second-looks/<int:look_id>/", views.one_look, name="second_look"),
]

from django.urls import path

from review.queue import views

urlpatterns = [
    path("review/", views.queue, name="queue"),
    path("review/next/", views.next_draft, name="next"),
    path("review/drafts/<int:draft_id>/", views.one_draft, name="draft"),
    path("review/drafts/<int:draft_id>/keep/", views.keep, name="keep"),
    path("review/drafts/<int:draft_id>/undo/", views.undo, name="undo"),
]

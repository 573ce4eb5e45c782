from django.urls import path

from agent.releases import views

urlpatterns = [
    path("releases/", views.releases, name="releases"),
    path("releases/upload/", views.upload, name="upload_release"),
    path("releases/switch/", views.switch, name="switch_model"),
    path("releases/<int:number>/", views.release, name="release"),
    path("releases/<int:number>/draft/", views.draft, name="draft_release"),
    path("releases/<int:number>/roll-out/", views.roll_out, name="roll_out"),
    path("rollouts/<int:pk>/", views.rollout, name="rollout"),
    path("rollouts/<int:pk>/roll-back/", views.roll_back, name="roll_back"),
]

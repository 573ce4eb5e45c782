from django.urls import path, re_path

from review.articles import views

urlpatterns = [
    path("", views.articles, name="articles"),
    path("new/", views.write, name="write_article"),
    path("import/", views.import_files, name="import_articles"),
    path("<slug:slug>/<int:number>/", views.version, name="article_version"),
    path("<slug:slug>/<int:number>/changes/", views.what_changed, name="article_changes"),
    path("<slug:slug>/<int:number>/edit/", views.edit, name="edit_article"),
    re_path(
        rf"^(?P<slug>[\w-]+)/(?P<action>{views.ACTION_NAMES})/$",
        views.act,
        name="act_on_article",
    ),
]

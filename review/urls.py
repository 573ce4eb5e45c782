from django.urls import include, path, re_path

from review.articles import views as articles

article_pages = [
    path("", articles.articles, name="articles"),
    path("new/", articles.write, name="write_article"),
    path("import/", articles.import_files, name="import_articles"),
    path("<slug:slug>/<int:number>/", articles.version, name="article_version"),
    path("<slug:slug>/<int:number>/changes/", articles.what_changed, name="article_changes"),
    path("<slug:slug>/<int:number>/edit/", articles.edit, name="edit_article"),
    re_path(
        rf"^(?P<slug>[\w-]+)/(?P<action>{articles.ACTION_NAMES})/$",
        articles.act,
        name="act_on_article",
    ),
]

app_name = "review"
urlpatterns = [
    path("", include("review.passenger.urls")),
    path("", include("review.queue.urls")),
    path("articles/", include(article_pages)),
    path("", include("review.oversight.urls")),
    path("", include("review.storm.urls")),
    path("", include("review.takeover.urls")),
]

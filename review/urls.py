from django.urls import include, path

from review.passenger import unreached_views

app_name = "review"
urlpatterns = [
    path("", include("review.passenger.urls")),
    path("review/unreached/", unreached_views.listing, name="unreached"),
    path(
        "review/unreached/<uuid:conversation_id>/told/", unreached_views.told, name="unreached_told"
    ),
    path(
        "review/unreached/<uuid:conversation_id>/again/",
        unreached_views.try_again,
        name="unreached_try_again",
    ),
    path("", include("review.queue.urls")),
    path("articles/", include("review.articles.urls")),
    path("", include("review.oversight.urls")),
    path("", include("review.storm.urls")),
    path("", include("review.takeover.urls")),
]

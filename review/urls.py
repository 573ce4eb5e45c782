from django.urls import include, path

from review.portal import unreached

app_name = "review"
urlpatterns = [
    path("", include("review.portal.urls")),
    path("review/unreached/", unreached.listing, name="unreached"),
    path("review/unreached/<uuid:conversation_id>/told/", unreached.told, name="unreached_told"),
    path(
        "review/unreached/<uuid:conversation_id>/again/",
        unreached.try_again,
        name="unreached_try_again",
    ),
    path("", include("review.queue.urls")),
    path("articles/", include("review.articles.urls")),
    path("", include("review.oversight.urls")),
    path("", include("review.disruptions.urls")),
    path("", include("review.inbox.urls")),
]

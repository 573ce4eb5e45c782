from django.urls import include, path

app_name = "review"
urlpatterns = [
    path("", include("review.passenger.urls")),
    path("", include("review.queue.urls")),
    path("articles/", include("review.articles.urls")),
    path("", include("review.oversight.urls")),
    path("", include("review.storm.urls")),
    path("", include("review.takeover.urls")),
]

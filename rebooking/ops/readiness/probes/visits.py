"""Calling the desk's own routes from inside a probe's transaction. Nothing touches a network."""

from django.http import HttpRequest, HttpResponse
from django.test import RequestFactory
from django.urls import resolve

factory = RequestFactory(SERVER_NAME="localhost")


def visit(request: HttpRequest) -> HttpResponse:
    """Not by Django's test client, which rewires signals for every thread in the process."""
    route = resolve(request.path)
    response: HttpResponse = route.func(request, *route.args, **route.kwargs)
    if render := getattr(response, "render", None):
        render()
    return response

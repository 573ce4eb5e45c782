"""While the database is down or busy, pages and the API say so, and when to try again."""

import logging

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from rebooking.core import database
from rebooking.integrations import errors

logger = logging.getLogger(__name__)

_SECONDS_TO_WAIT = 5


class DatabaseOutages(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, database.FAULTS):
            return None
        logger.warning("The database is unavailable: %s", error.__cause__ or error)
        response: HttpResponse
        if errors.is_for_the_api(request):
            detail = "The desk cannot use its database just now. Try again."
            response = errors.plain(503, "unavailable", detail)
        else:
            # Without the request, whose context would ask the database again.
            response = HttpResponse(render_to_string("503.html"), status=503)
        response["Retry-After"] = _SECONDS_TO_WAIT
        return response

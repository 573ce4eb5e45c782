from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache

from rebooking.core.models import PolicyValue


@never_cache
def health(request: HttpRequest) -> JsonResponse:
    try:
        PolicyValue.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "the database does not answer"}, status=503)
    return JsonResponse({"status": "ok"})

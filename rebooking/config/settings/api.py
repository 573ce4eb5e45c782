"""The API and its schema."""

from django.core.exceptions import ImproperlyConfigured

from rebooking.config import environment as env

_rate = env.text("DESK_API_RATE", "30000")
if not (_rate.isascii() and _rate.isdigit() and len(_rate) < 10 and int(_rate)):
    raise ImproperlyConfigured("DESK_API_RATE is requests a minute for each key, like 30000.")
DESK_API_RATE = int(_rate)

REST_FRAMEWORK = {
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "rebooking.integrations.schema.Operation",
    "EXCEPTION_HANDLER": "rebooking.integrations.errors.as_response",
    "URL_FORMAT_OVERRIDE": None,
}
# It is not an installed app, so that only a process that is asked for the schema imports it.
SPECTACULAR_SETTINGS = {
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enum_id_removal"],
    "SORT_OPERATIONS": False,
    "SORT_OPERATION_PARAMETERS": False,
}

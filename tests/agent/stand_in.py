from dataclasses import replace

from django.conf import settings
from pydantic_ai.models.function import FunctionModel

from agent.runtime import engines, screening

MODEL = "openai:stand-in"
SCREEN = screening.screen


def put_in_place(patch, respond):
    """Have this function answer as the model, and let every message through to it.

    Call it before the first turn, which makes the first release from `DESK_MODEL`.
    """
    if settings.DESK_MODEL == "builtin":
        patch.setattr(settings, "DESK_MODEL", MODEL)
    patch.setattr(engines, "model", lambda name: FunctionModel(respond))
    patch.setattr(screening, "screen", lambda *said: replace(SCREEN(*said), hand_over=None))

from pydantic_ai.models.function import FunctionModel

from agent.runtime import engines, screening


def put_in_place(patch, respond):
    """Have this function answer as the model, and let every message through to it."""
    patch.setattr(engines, "model", lambda name: FunctionModel(respond))
    patch.setattr(screening, "screen", lambda said: screening.Screening(None, None))

from tests.agent.conftest import script

__all__ = ["script"]

from django.apps import AppConfig


class AgentConfig(AppConfig):
    name = "agent"

    def ready(self) -> None:
        """Register what this app adds to the mechanisms of the layers below it."""
        from agent import erasure
        from agent.releases import rollouts
        from agent.triggers import TRIGGERS
        from rebooking.core import triggers, veto
        from rebooking.privacy import inventory

        triggers.register(*TRIGGERS)
        veto.register(rollouts.NextStep())
        inventory.register(*erasure.INVENTORY)

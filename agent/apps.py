from django.apps import AppConfig


class AgentConfig(AppConfig):
    name = "agent"

    def ready(self) -> None:
        from agent import erasing, spending, turns
        from agent.evaluation import wiring as evaluation
        from agent.readiness import wiring as readiness
        from agent.releases import wiring as releases
        from agent.tracing import export
        from rebooking.core import work
        from review.signals import reply_wanted

        work.register_sweeps(turns.ring_forgotten)
        work.register_chores(spending.watch, export.send_new)
        reply_wanted.connect(turns.begin)
        for area in (erasing, evaluation, readiness, releases):
            area.connect()

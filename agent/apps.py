from django.apps import AppConfig


class AgentConfig(AppConfig):
    name = "agent"

    def ready(self) -> None:
        from agent import spending, turns
        from agent.tracing import export
        from rebooking.core import work
        from review.signals import reply_wanted

        work.register_sweeps(turns.ring_forgotten)
        work.register_chores(spending.watch, export.send_new)
        reply_wanted.connect(turns.begin)

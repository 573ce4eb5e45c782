from django.apps import AppConfig


class AgentConfig(AppConfig):
    name = "agent"

    def ready(self) -> None:
        from agent import spending, turns
        from rebooking.core import work
        from review.signals import reply_wanted

        work.register_sweeps(turns.ring_forgotten)
        work.register_chores(spending.watch)
        reply_wanted.connect(turns.begin)

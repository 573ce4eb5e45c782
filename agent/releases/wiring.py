from agent.models import Release
from agent.releases import rollback, rollouts
from rebooking.core import triggers, veto, work
from review.signals import sending


def connect() -> None:
    triggers.register(*triggers.append_only(Release._meta.db_table))
    veto.register(rollouts.NextStep())
    sending.connect(rollback.refuse_withdrawn)
    work.register_sweeps(rollback.write_again)
    work.register_chores(rollouts.reconsider)

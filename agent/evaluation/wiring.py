from agent.evaluation import runs
from rebooking.core import triggers, work


def connect() -> None:
    work.register_chores(runs.ring_forgotten)
    triggers.register(
        *triggers.append_only("agent_explanation"),
        triggers.fixed_columns(
            "agent_evaluation", "release_id", "against_id", "case_set", "trials"
        ),
        triggers.Trigger(
            name="agent_result_no_update",
            table="agent_result",
            before="UPDATE",
            message="a result never changes",
        ),
    )

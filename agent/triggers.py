"""Database triggers that keep releases and evaluation results as they were recorded."""

from rebooking.core import triggers

TRIGGERS = [
    *triggers.append_only("agent_explanation"),
    triggers.fixed_columns("agent_evaluation", "release_id", "against_id", "case_set", "trials"),
    triggers.Trigger(
        name="agent_result_no_update",
        table="agent_result",
        before="UPDATE",
        refuse_when="NEW.transcript <> '[]' OR NEW.faults <> '[]'",
        message="a result never changes, except that its words can be erased",
    ),
    triggers.fixed_columns(
        "agent_result",
        *("evaluation_id", "release", '"case"', "trial", "outcome", "broken", "behaviour"),
        *("tokens", "microdollars"),
    ),
    *triggers.append_only("agent_release"),
]

"""The review queue: its order, its claims, and the decisions that reviewers make."""

"""Management commands for auditors."""

"""Disrupted trips: telling passengers their rights, and rebooking many at once in a storm.

For each booking, `breakages` detects a disruption, `briefings` works out what is new to the
passenger, and `automatic_refunds` raises the refund if they choose nothing. For a storm, a lead
sees the board in `reports` and launches a plan with `recoveries`. All notices are in `wording`.
"""

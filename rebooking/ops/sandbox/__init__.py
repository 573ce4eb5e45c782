"""The subprocess that runs evaluation cases, on an in-memory desk of its own.

It acts as the airline, the passenger and the staff, so it uses doors that `agent` may not import.
`agent.evaluation.process` starts it.
"""

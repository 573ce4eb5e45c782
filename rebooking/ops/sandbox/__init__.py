"""The process that plays evaluation cases, on a desk of its own that exists only in memory.

It plays the airline, the passenger and the staff, so it uses doors that `agent` may not import.
"""

"""Outgoing webhooks.

`catalogue` says which events become webhooks, `dispatcher` queues and sends them, `transport` makes
and signs each call, and `endpoints` is what an admin does to them.
"""

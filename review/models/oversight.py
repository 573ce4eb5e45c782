"""Oversight in force, second looks, and the tallies behind the dashboard."""

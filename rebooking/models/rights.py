"""Broken trips, and what has been done about their rights."""

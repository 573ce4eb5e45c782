"""Releases of the assistant, and their rollouts."""

"""Fare rules and waivers."""

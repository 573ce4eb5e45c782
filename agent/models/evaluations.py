"""Runs of the evaluation gate, and cases made from reviews."""

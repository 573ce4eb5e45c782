"""Measuring the assistant and its reviewers, and deciding how much review its replies need."""

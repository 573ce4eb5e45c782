"""Health, heartbeats, metrics and logs."""

"""The airline, passengers and staff of the `staff_hours` benchmark."""

"""What every other part builds on: money, errors, actors, locks, events, jobs, policy and the veto
window.

It is a Django app of its own, and imports nothing from the rest of the project.
"""

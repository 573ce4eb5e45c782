"""Changing the assistant: drafting a release, rolling it out and rolling it back.

A release is everything that shapes the assistant (spec, prompt, skills, tools and model), fixed
under one hash. `agent.runtime.catalogue` records releases and chooses the one that answers.
"""
